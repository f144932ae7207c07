"""The flags of `profweld merge`, as the command itself reads them and assigns them to the levels of the tree."""

import enum
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

from . import JobError, storage
from .program import Program


class Level(enum.Enum):
    FIRST = "first"  # It acts on inputs, and must do so once.
    EVERY = "every"
    LAST = "last"  # It shapes the output, and may drop data.


# These are about the whole job, so the driver acts on them and no merge gets them as they are.
_TAKEN_OVER = (
    "failure-mode",
    "input-files",
    "max-rejected",
    "normalize",
    "normalize-total",
    "report",
    "subtract",
    "weighted-input",
)
_REFUSED = {
    "output": "give -o before --, not among the merge flags",
    "dump-input-file-list": "--dump-input-file-list is not a merge flag that this job can pass on",
}


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None = None
    level: Level = Level.EVERY
    names_a_path: bool = False


@dataclass(frozen=True)
class MergeFlags:
    """The words after `--`."""

    flags: tuple[Flag, ...]
    operands: tuple[str, ...]
    # What `--normalize` scales to, whether it was typed or not.
    normalize_total: int

    @classmethod
    def ask(cls, profweld: Program, words: Sequence[str]) -> "MergeFlags":
        """Has the command read `words`. It opens none of the files that they name."""
        try:
            plan = json.loads(profweld.ask(["--print-levels", *words]))
        except ValueError as error:
            raise JobError("ask profweld itself for its help and its version") from error
        flags = tuple(
            Flag(flag["name"], flag["value"] and _decoded(flag["value"]), Level(flag["level"]), flag["is_path"])
            for flag in plan["flags"]
        )
        for flag in flags:
            if flag.name in _REFUSED:
                raise JobError(_REFUSED[flag.name])
        return cls(flags, tuple(map(_decoded, plan["operands"])), plan["normalize_total"])

    def values(self, name: str) -> list[str]:
        return [flag.value for flag in self.flags if flag.name == name and flag.value]

    def value(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    @property
    def is_exact(self) -> bool:
        """Whether the merge gives the right result where LLVM's is wrong, as it does by default."""
        return (self.value("exact") or "true").lower() not in ("0", "false")

    def at(self, level: Level) -> tuple[Flag, ...]:
        """Those for the merges of one level, with their files as executors can find them."""
        chosen = (flag for flag in self.flags if flag.level in (level, Level.EVERY) and flag.name not in _TAKEN_OVER)
        return tuple(map(_located, chosen))


def _located(flag: Flag) -> Flag:
    if flag.names_a_path and flag.value:
        return Flag(flag.name, storage.locate(flag.value), flag.level, names_a_path=True)
    return flag


def _decoded(word: str) -> str:
    """The command prints each byte of a word as one character, since a path need not be UTF-8."""
    return os.fsdecode(word.encode("latin-1"))
