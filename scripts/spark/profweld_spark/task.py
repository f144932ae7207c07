"""One merge of the tree, as an executor runs it. Running it twice does no harm."""

import dataclasses
import json
import os
import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import JobError, program, shares, storage, weights
from .cluster import Allowance
from .flags import Flag
from .inputs import Input
from .report import Report


@dataclass(frozen=True)
class Outcome:
    """What a merge has to tell. It reaches the driver as a file, also when the merge fails."""

    failure: str | None
    messages: list[str]
    report: Report | None
    # What `--partial-facts` wrote, if the merge is below the root and has succeeded.
    facts: Report | None = None

    @classmethod
    def read(cls, location: str) -> "Outcome":
        return cls(**json.loads(storage.read(location)))

    def write(self, location: str) -> None:
        storage.write(location, json.dumps(dataclasses.asdict(self)).encode())


@dataclass(frozen=True)
class Task:
    profweld: str
    allowance: Allowance
    flags: Sequence[Flag]
    inputs: Sequence[Input]
    output: str
    stem: str  # Where its outcome goes, but for a suffix.
    is_root: bool = False
    # Whether the output is to be fetched first, so that the merge can refuse to replace its counts by nothing.
    guards_output: bool = False

    def run(self) -> None:
        """Raises on any failure, so that Spark tries again: the fault may be this machine's."""
        local_disk = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
        with tempfile.TemporaryDirectory(prefix="profweld-", dir=local_disk) as directory:
            scratch = Scratch(Path(directory).absolute())
            try:
                self._merge_and_publish(scratch)
            except (JobError, OSError) as error:
                # In a file of its own, since another attempt may have succeeded.
                self._outcome(scratch, str(error)).write(f"{self.stem}.failed")
                raise
            self._outcome(scratch, None).write(f"{self.stem}.done")

    def outcome(self, written: Collection[str]) -> Outcome | None:
        """Nothing if no attempt ran to its end. `written` has the files of the work directory."""
        for location in (f"{self.stem}.done", f"{self.stem}.failed"):
            if location in written:
                return Outcome.read(location)
        return None

    def _outcome(self, scratch: "Scratch", failure: str | None) -> Outcome:
        # The driver gives the error of the whole job.
        messages = [line for line in scratch.messages() if not line.startswith("error: ")]
        report = scratch.read_report()
        return Outcome(failure, messages, report and shares.by_operand(report, self.inputs), scratch.read_facts())

    def _merge_and_publish(self, scratch: "Scratch") -> None:
        """On a file system, profweld itself makes the output appear whole or not at all."""
        if not storage.is_url(self.output):
            self._merge(scratch, self.output)
            return
        local = str(scratch.root / "output")
        if self.guards_output:
            storage.fetch_if_present(self.output, Path(local))
        self._merge(scratch, local)
        facts = scratch.read_facts()
        for written, url in zip(shape_files(local, facts), shape_files(self.output, facts), strict=True):
            storage.publish(Path(written), url)

    def _merge(self, scratch: "Scratch", output: str) -> None:
        listing = scratch.root / "list"
        copies = zip(self.inputs, scratch.fetch(self.inputs), strict=True)
        listing.write_text("".join(f"{weights.spell(item.weight)},{copy}\n" for item, copy in copies))
        # With --sync, the result outlives this machine as soon as Spark counts the task as done.
        words = ["merge", "--sync", f"--input-files={listing}", f"--report={scratch.report}", f"--output={output}"]
        # The driver speaks of the inputs, from the reports.
        words += ["--quiet-inputs"]
        if not self.is_root:
            words += ["--lossless", f"--partial-facts={scratch.facts}"]
        # The user's own flags come later, and win over these.
        words += [f"--temp-dir={scratch.root}", *self.allowance.flags()]
        words += (scratch.spell(flag) for flag in self.flags)
        with scratch.log.open("wb") as log:
            status = program.run(self.profweld, words, log, scratch.root)
        if status != 0:
            errors = [line.removeprefix("error: ") for line in scratch.messages() if line.startswith("error: ")]
            raise JobError("; ".join(errors) or f"profweld ended with status {status}")


def shape_files(output: str, facts: Report | None) -> list[str]:
    """The profiles that a merge wrote. The first has each function's first shape, the second any second, and so on."""
    shapes = facts["shapes"] if facts else 1
    return [output, *(f"{output}.{index}" for index in range(1, shapes))]


class Scratch:
    """A task's own directory. Files go by number in it, so no name needs quoting in a list."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.log = root / "log"
        self.report = root / "report"
        self.facts = root / "facts"
        self._names: list[str] = []
        self._numbered = re.compile(re.escape(f"{root}/input-") + r"(\d+)")

    def fetch(self, items: Sequence[Input]) -> list[Path]:
        def copy(numbered: tuple[int, Input]) -> Path:
            local = self.root / f"input-{numbered[0]}"
            storage.fetch(numbered[1].location, local)
            return local

        first = len(self._names)
        self._names.extend(item.name for item in items)
        return list(storage.overlapped(copy, enumerate(items, first)))

    def spell(self, flag: Flag) -> str:
        if flag.value is None:
            return f"--{flag.name}"
        if not (flag.names_a_path and storage.is_url(flag.value)):
            return f"--{flag.name}={flag.value}"
        [copy] = self.fetch([Input(flag.value)])
        if flag.name == "profiled-binary":
            # A perf recording without build ids knows its program by name alone.
            folder = self.root / f"program-of-{copy.name}"
            folder.mkdir()
            copy = copy.rename(folder / flag.value.rpartition("/")[2])
        return f"--{flag.name}={copy}"

    def messages(self) -> list[str]:
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        return [self._with_real_names(line) for line in lines]

    def read_report(self) -> Report | None:
        return self._with_real_names(json.loads(self.report.read_bytes())) if self.report.exists() else None

    def read_facts(self) -> Report | None:
        return json.loads(self.facts.read_bytes()) if self.facts.exists() else None

    def _with_real_names(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_real_names(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_real_names(item) for item in value]
        if isinstance(value, str):
            return self._numbered.sub(lambda number: self._names[int(number[1])], value)
        return value
