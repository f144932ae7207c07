"""The inputs of a job, in the order of a flat merge, and their division into leaves."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from . import JobError, storage, text
from .flags import MergeFlags

MAX_WEIGHT = 2**64 - 1


@dataclass(frozen=True, slots=True)
class Input:
    location: str
    weight: int = 1
    size: int = 0
    label: str | None = None

    @property
    def name(self) -> str:
        """What messages and the report call it."""
        return self.label or text.printable(self.location)


def find(operands: Sequence[str], flags: MergeFlags, ours: Collection[str]) -> Iterator[Input]:
    """Operands, then weighted inputs, then lists. Directories leave out the files in `ours`."""

    def below(entry: tuple[int, str]) -> list[Input]:
        weight, name = entry
        return [Input(file.location, weight, file.size) for file in storage.find(storage.locate(name), ours)]

    return itertools.chain.from_iterable(storage.overlapped(below, _named(operands, flags)))


def leaves(inputs: Iterable[Input], most_inputs: int, most_bytes: int) -> Iterator[list[Input]]:
    """Runs of neighbours, so that the tree keeps the input order. A larger file stands alone."""
    leaf: list[Input] = []
    size = 0
    for item in inputs:
        if leaf and (len(leaf) == most_inputs or size + item.size > most_bytes):
            yield leaf
            leaf, size = [], 0
        leaf.append(item)
        size += item.size
    if leaf:
        yield leaf


def _named(operands: Sequence[str], flags: MergeFlags) -> Iterator[tuple[int, str]]:
    yield from ((1, name) for name in (*operands, *flags.operands))
    yield from map(_weighted, flags.values("weighted-input"))
    for name in flags.values("input-files"):
        content = storage.read(storage.locate(name))
        yield from (_weighted(entry) if "," in entry else (1, entry) for entry in text.list_entries(content))


def _weighted(entry: str) -> tuple[int, str]:
    weight, _, name = (part.strip(" \t") for part in entry.partition(","))
    if not (weight.isascii() and weight.isdigit() and 1 <= int(weight) <= MAX_WEIGHT and name):
        raise JobError(f"input weight must be a positive integer: expected WEIGHT,FILE, found '{entry}'")
    return int(weight), name
