"""Ways to compare the outputs of the two tools."""

import filecmp
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from . import LLVM

Judge = Callable[[Path, Path], str]
"""From profweld's output and LLVM's to a few words on how they agree, or `DIFFERENT`."""

DIFFERENT = "DIFFERENT"
VALUE_SITE = re.compile(rb"^\d+\n((?:.+:\d+\n)+)", re.MULTILINE)
SHAPE = re.compile(rb"^.+\n# Func Hash:\n\d+\n# Num Counters:\n\d+$", re.MULTILINE)
UNRESOLVED = b"** External Symbol **:"


def same_bytes(ours: Path, theirs: Path) -> str:
    return "same bytes" if filecmp.cmp(ours, theirs, shallow=False) else DIFFERENT


def with_unresolved_summed(profile: Path) -> bytes:
    def summed(site: re.Match[bytes]) -> bytes:
        lines = site[1].splitlines(keepends=True)
        total = sum(int(line.removeprefix(UNRESOLVED)) for line in lines if line.startswith(UNRESOLVED))
        return b"".join(sorted(line for line in lines if not line.startswith(UNRESOLVED))) + b"%d\n" % total

    return VALUE_SITE.sub(summed, subprocess.check_output([LLVM, "merge", "--text", profile]))


def same_counts(ours: Path, theirs: Path) -> str:
    """The tools pair several unresolved call targets differently, so only their sum can be compared."""
    return "same counts" if with_unresolved_summed(ours) == with_unresolved_summed(theirs) else DIFFERENT


def same_samples(ours: Path, theirs: Path) -> str:
    """llvm-profgen orders its tables in another way than llvm-profdata, so the profiles are compared as text."""
    texts = [subprocess.check_output([LLVM, "merge", "--sample", "--text", profile]) for profile in (ours, theirs)]
    return "same text" if texts[0] == texts[1] else DIFFERENT


def same_functions(ours: Path, theirs: Path) -> str:
    """LLVM cannot scale by a fraction, so only the functions and their shapes can be compared."""

    def shapes(profile: Path) -> list[bytes]:
        return SHAPE.findall(subprocess.check_output([LLVM, "merge", "--text", profile]))

    return "same functions" if shapes(ours) == shapes(theirs) else DIFFERENT
