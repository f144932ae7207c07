"""profweld beside LLVM: speed, memory, and whether they write the same."""

from pathlib import Path

from . import LLVM, table
from .datasets import Store
from .measure import Timer, warm
from .verdicts import DIFFERENT
from .workloads import WORKLOADS


def race_one(tool: Path, name: str, profiles: list[Path], timer: Timer) -> bool:
    workload = WORKLOADS[name]
    our_output, their_output = timer.scratch / f"{name}.profweld", timer.scratch / f"{name}.llvm"
    cold = profiles if workload.cold_cache else None
    warm(profiles)
    llvm_arguments = workload.llvm_arguments or workload.arguments
    theirs = timer.measure([LLVM, *llvm_arguments(profiles, timer.scratch)], their_output, cold)
    ours = timer.measure([str(tool), *workload.arguments(profiles, timer.scratch)], our_output, cold)
    outcome = workload.judge(our_output, their_output)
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
