"""The inputs of a job, in the order of a flat merge, and their division into leaves."""

import itertools
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from . import JobError, storage, text, weights
from .flags import MergeFlags
from .program import Program

ONE = Fraction(1)


@dataclass(frozen=True, slots=True)
class Operand:
    """A file or a directory as the user named it."""

    position: int
    location: str
    weight: Fraction


@dataclass(frozen=True, slots=True)
class Input:
    location: str
    weight: Fraction = ONE
    size: int = 0
    label: str | None = None
    operand: Operand | None = None
    linked_to: str | None = None

    @property
    def name(self) -> str:
        """What messages and the report call it."""
        return self.label or text.printable(self.location)

    @property
    def directory(self) -> Operand | None:
        """The operand that it was found below."""
        return self.operand if self.operand and self.operand.location != self.location else None


def named(operands: Sequence[str], flags: MergeFlags) -> Iterator[tuple[Fraction, str]]:
    """Operands, then weighted inputs, then lists."""
    yield from ((ONE, name) for name in (*operands, *flags.operands))
    yield from map(_weighted, flags.values("weighted-input"))
    for name in flags.values("input-files"):
        content = storage.read(storage.locate(name))
        yield from (_weighted(entry) if "," in entry else (ONE, entry) for entry in text.list_entries(content))


def taken(
    names: Iterable[tuple[Fraction, str]],
    ours: Collection[str],
    flags: MergeFlags,
    profweld: Program,
    messages: list[str],
) -> Iterable[Input]:
    """The files that a flat merge would take for these weighted names. What it would say of them goes to `messages`."""
    files = filtered(find(names, ours), flags, profweld)
    return _without_repeats(files, messages) if flags.is_exact else files


def find(names: Iterable[tuple[Fraction, str]], ours: Collection[str]) -> Iterator[Input]:
    """The files that weighted names stand for. Directories leave out the files in `ours`."""

    def below(operand: Operand) -> list[Input]:
        files = storage.find(operand.location, ours)
        return [
            Input(file.location, operand.weight, file.size, operand=operand, linked_to=file.linked_to) for file in files
        ]

    operands = (Operand(position, storage.locate(name), weight) for position, (weight, name) in enumerate(names))
    return itertools.chain.from_iterable(storage.overlapped(below, operands))


def filtered(found: Iterable[Input], flags: MergeFlags, profweld: Program) -> Iterable[Input]:
    """Without the files of directories that `--include` and `--exclude` leave out. The command judges each path."""
    globs = [f"--{name}={glob}" for name in ("include", "exclude") for glob in flags.values(name)]
    if not globs:
        return found
    items = list(found)
    below = (item.location.removeprefix(item.directory.location).lstrip("/") for item in items if item.directory)
    paths = b"".join(os.fsencode(path) + b"\0" for path in below)
    verdicts = iter(profweld.ask(["--filter-paths", *globs], paths).split())
    return [item for item in items if not item.directory or next(verdicts) == b"take"]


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


def leaves_by_directory(inputs: Iterable[Input], most_inputs: int, most_bytes: int) -> Iterator[list[Input]]:
    """The same, but the files of a directory share a leaf with no others."""
    for _, run in itertools.groupby(inputs, key=lambda item: item.directory):
        yield from leaves(run, most_inputs, most_bytes)


def _without_repeats(inputs: Iterable[Input], messages: list[str]) -> Iterator[Input]:
    """A file that the links of a directory reach again counts once, under its own path if that is in the directory."""
    for directory, group in itertools.groupby(inputs, key=lambda item: item.directory):
        items = list(group)
        if not directory or not any(item.linked_to for item in items):
            yield from items
            continue
        root = os.path.realpath(directory.location)
        met = {root + item.location.removeprefix(directory.location) for item in items if not item.linked_to}
        repeats = []
        for item in items:
            if item.linked_to in met:
                repeats.append(item)
                continue
            if item.linked_to:
                met.add(item.linked_to)
            yield item
        if repeats:
            files = "1 file" if len(repeats) == 1 else f"{len(repeats)} files"
            messages.append(f"warning: links lead to {files} again, as {repeats[0].name} does; each counts once")


def _weighted(entry: str) -> tuple[Fraction, str]:
    weight, _, name = (part.strip(" \t") for part in entry.partition(","))
    if not name:
        raise JobError(f"expected WEIGHT,FILE, found '{entry}'")
    return weights.parse(weight), name
