"""Which merges of the tree each flag of `profweld merge` goes to."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass

from . import JobError, storage


class Route(enum.Enum):
    LEAVES = enum.auto()  # It acts on inputs, and must do so once.
    EVERY_LEVEL = enum.auto()
    ROOT = enum.auto()  # It shapes the output, and may drop data.
    JOB = enum.auto()  # The driver acts on it.


class Takes(enum.Enum):
    NOTHING = enum.auto()  # Or a boolean after `=`.
    VALUE = enum.auto()
    PATH = enum.auto()


_TABLE = {
    (Route.LEAVES, Takes.NOTHING): "debuginfod profile-isfs",
    (Route.LEAVES, Takes.VALUE): """
        correlate fs-discriminator-pass max-debug-info-correlation-warnings max-inflated-size""",
    (Route.LEAVES, Takes.PATH): "binary-file debug-file-directory debug-info profiled-binary remapping-file",
    (Route.EVERY_LEVEL, Takes.NOTHING): "allow-mixed-kinds instr sample",
    (Route.EVERY_LEVEL, Takes.VALUE): """
        deny num-threads temporal-profile-max-trace-length temporal-profile-trace-reservoir-size""",
    (Route.ROOT, Takes.NOTHING): """
        binary color compbinary compress-all-sections drop-profile-symbol-list extbinary
        extbinary-write-vtable-type-prof gcc gen-cs-nested-profile gen-partial-profile
        generate-merged-base-profiles keep-vtable-symbols memprof-full-schema memprof-random-hotness
        memprof-use-hot-hints print-all-options print-options profile-summary-contextless
        sample-merge-cold-context sample-trim-cold-context sparse split-layout sync text timings use-md5
        write-prev-version""",
    (Route.ROOT, Takes.VALUE): """
        convert-sample-profile-layout function instr-prof-cold-threshold llvm-version
        memprof-ave-lifetime-cold-threshold memprof-lifetime-access-density-cold-threshold
        memprof-min-ave-lifetime-access-density-hot-threshold
        memprof-random-hotness-seed memprof-version no-function output-size-limit profile-summary-cold-count
        profile-summary-cutoff-cold profile-summary-cutoff-hot profile-summary-hot-count
        sample-frame-depth-for-cold-context suppl-min-size-threshold zero-counter-threshold""",
    (Route.ROOT, Takes.PATH): "prof-sym-list supplement-instr-with-sample",
    (Route.JOB, Takes.VALUE): "failure-mode input-files max-rejected report weighted-input",
}
KNOWN = {name: use for use, names in _TABLE.items() for name in names.split()}
_LONG_NAMES = {"f": "input-files", "j": "num-threads", "r": "remapping-file"}


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None = None

    @property
    def names_a_path(self) -> bool:
        return KNOWN[self.name][1] is Takes.PATH and bool(self.value)


# What makes a partial result hold all that its inputs did.
_LOSSLESS = (
    Flag("extbinary"),
    Flag("extbinary-write-vtable-type-prof"),
    Flag("keep-vtable-symbols"),
    Flag("memprof-full-schema"),
    Flag("memprof-version", "4"),
)


@dataclass(frozen=True)
class MergeFlags:
    """The words after `--`."""

    flags: tuple[Flag, ...]
    operands: tuple[str, ...]

    @classmethod
    def parse(cls, line: Iterable[str]) -> "MergeFlags":
        """Reads LLVM's grammar: one dash or two, and a value after `=` or as the next word."""
        flags: list[Flag] = []
        operands: list[str] = []
        words = iter(line)
        for word in words:
            if word == "--":
                operands.extend(words)
            elif word.startswith("-") and word != "-":
                flags.append(_read_flag(word, words))
            else:
                operands.append(word)
        return cls(tuple(flags), tuple(operands))

    def values(self, name: str) -> list[str]:
        return [flag.value for flag in self.flags if flag.name == name and flag.value]

    def last(self, name: str) -> str | None:
        """The value that counts. An empty one unsets the option."""
        return next((flag.value or None for flag in reversed(self.flags) if flag.name == name), None)

    def for_leaves(self) -> tuple[Flag, ...]:
        # A leaf only counts its bad inputs, since the budget is for the whole job.
        return (*self._routed(Route.LEAVES), *_LOSSLESS, Flag("failure-mode", "warn"))

    def for_branches(self) -> tuple[Flag, ...]:
        return (*self._routed(), *_LOSSLESS)

    def for_root(self) -> tuple[Flag, ...]:
        return self._routed(Route.ROOT)

    def _routed(self, *routes: Route) -> tuple[Flag, ...]:
        return tuple(flag for flag in self.flags if KNOWN[flag.name][0] in (*routes, Route.EVERY_LEVEL))


def _read_flag(word: str, rest: Iterable[str]) -> Flag:
    name, equals, attached = word[1:].removeprefix("-").partition("=")
    name = _LONG_NAMES.get(name, name)
    if name in ("o", "output"):
        raise JobError("give -o before --, not among the merge flags")
    if name not in KNOWN:
        raise JobError(f"'{word}' is not a merge flag that this job can pass on")
    takes = KNOWN[name][1]
    if takes is Takes.NOTHING:
        return Flag(name, attached if equals else None)
    value = attached if equals else next(iter(rest), None)
    if value is None:
        raise JobError(f"the {word} option requires a value")
    return Flag(name, storage.locate(value) if takes is Takes.PATH and value else value)
