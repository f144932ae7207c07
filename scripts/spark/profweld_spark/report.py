"""The reports of many merges as one, and the loss budget that is judged on it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from . import JobError

# The JSON that `profweld merge --report` writes.
Report = dict[str, Any]

COUNTS = ("total", "merged", "empty", "rejected")


def add_up(
    leaves: Sequence[Report], above: Sequence[Report], shares: Report, root: Report | None, error: str | None
) -> Report:
    """Inputs are counted at the leaves. Conflicts and overflows can show at any level."""
    every = [*leaves, *above]
    build_ids: Counter[str] = Counter()
    for leaf in leaves:
        build_ids.update(leaf["build_ids"])
    return {
        "version": 1,
        "succeeded": error is None,
        "error": error,
        "kind": next((leaf["kind"] for leaf in leaves if leaf["kind"]), None),
        "inputs": count_inputs(leaves),
        "rejected": [entry for leaf in leaves for entry in leaf["rejected"]],
        "conflicts": _united(entry for report in every for entry in report["conflicts"]),
        "overflows": _united(entry for report in every for entry in report["overflows"]),
        "build_ids": dict(sorted(build_ids.items())),
        **shares,
        "llvm_version": root and root["llvm_version"],
        **({"fitted": root["fitted"]} if root and "fitted" in root else {}),
        "output": root and root["output"],
    }


def count_inputs(leaves: Sequence[Report]) -> dict[str, int]:
    return {count: sum(leaf["inputs"][count] for leaf in leaves) for count in COUNTS}


def _united(findings: Iterable[Report]) -> list[Report]:
    """Findings that differ only in their file are one, with the first file and the sum of the counts."""
    united: dict[tuple[str | None, ...], Report] = {}
    for finding in findings:
        key = (finding["function"], finding.get("kind"), finding.get("reason"))
        united.setdefault(key, {**finding, "count": 0})["count"] += finding["count"]
    return list(united.values())


@dataclass(frozen=True)
class Budget:
    """How many inputs of the whole job may be rejected."""

    failure_mode: str
    max_rejected: str | None

    @classmethod
    def parse(cls, failure_mode: str | None, max_rejected: str | None) -> "Budget":
        if failure_mode not in (None, "any", "all", "warn"):
            raise JobError(f"--failure-mode is any, all or warn, not '{failure_mode}'")
        if max_rejected is not None and not re.fullmatch(r"\d+|(100(\.0*)?|\d?\d(\.\d*)?|\.\d+)%", max_rejected):
            raise JobError(f"--max-rejected is a count or a percentage up to 100%, not '{max_rejected}'")
        return cls(failure_mode or ("any" if max_rejected is None else "warn"), max_rejected)

    def check(self, inputs: dict[str, int]) -> None:
        rejected, total = inputs["rejected"], inputs["total"]
        tally = f"{rejected} of {total} inputs were rejected"
        if rejected and (self.failure_mode == "any" or (self.failure_mode == "all" and rejected == total)):
            raise JobError(f"no profile can be merged: {tally}")
        if self.max_rejected is not None and rejected > _allowed(self.max_rejected, total):
            raise JobError(f"{tally}, and --max-rejected allows {self.max_rejected}")


def _allowed(max_rejected: str, total: int) -> Fraction:
    if max_rejected.endswith("%"):
        return Fraction(max_rejected[:-1]) * total / 100
    return Fraction(max_rejected)
