"""profweld beside LLVM: speed, memory, and whether they write the same."""

import filecmp
import re
import subprocess
from pathlib import Path

from . import LLVM, table
from .datasets import Store
from .measure import Timer, warm
from .workloads import WORKLOADS, Workload

DIFFERENT = "DIFFERENT"
VALUE_SITE = re.compile(rb"^\d+\n((?:.+:\d+\n)+)", re.MULTILINE)
UNRESOLVED = b"** External Symbol **:"


def with_unresolved_summed(profile: Path) -> bytes:
    def summed(site: re.Match[bytes]) -> bytes:
        lines = site[1].splitlines(keepends=True)
        total = sum(int(line.removeprefix(UNRESOLVED)) for line in lines if line.startswith(UNRESOLVED))
        return b"".join(sorted(line for line in lines if not line.startswith(UNRESOLVED))) + b"%d\n" % total

    return VALUE_SITE.sub(summed, subprocess.check_output([LLVM, "merge", "--text", profile]))


def verdict(workload: Workload, ours: Path, theirs: Path) -> str:
    if filecmp.cmp(ours, theirs, shallow=False):
        return "same bytes"
    if workload.unresolved_targets and with_unresolved_summed(ours) == with_unresolved_summed(theirs):
        return "same counts"
    return DIFFERENT


def race_one(tool: Path, name: str, profiles: list[Path], timer: Timer) -> bool:
    workload = WORKLOADS[name]
    our_output, their_output = timer.scratch / f"{name}.profweld", timer.scratch / f"{name}.llvm"
    cold = profiles if workload.cold_cache else None
    warm(profiles)
    llvm_arguments = workload.llvm_arguments or workload.arguments
    theirs = timer.measure([LLVM, *llvm_arguments(profiles, timer.scratch)], their_output, cold)
    ours = timer.measure([str(tool), *workload.arguments(profiles, timer.scratch)], our_output, cold)
    outcome = verdict(workload, our_output, their_output)
    our_output.unlink()
    their_output.unlink()
    times = table.duration(theirs.seconds), table.duration(ours.seconds), table.ratio(theirs.seconds, ours.seconds)
    memory = table.size(theirs.peak_bytes), table.size(ours.peak_bytes)
    table.row(name, table.files(profiles), *times, *memory, outcome)
    return outcome != DIFFERENT


def race(tool: Path, names: list[str], store: Store, timer: Timer) -> bool:
    """Prints a row for each workload. Returns whether all outputs agree."""
    inputs = {name: store.profiles(WORKLOADS[name].dataset) for name in names}
    table.header("Workload", "Files", "LLVM 22", "profweld", "Faster by", "LLVM peak", "profweld peak", "Output")
    agreed = [race_one(tool, name, profiles, timer) for name, profiles in inputs.items()]
    return all(agreed)
