"""profweld beside LLVM: speed, memory, and whether they write the same."""

from pathlib import Path

from . import coverage, table
from .datasets import Store
from .measure import Timer, warm
from .verdicts import DIFFERENT
from .workloads import WORKLOADS

SUMMARIES = {name: workload.summary for name, workload in WORKLOADS.items()} | {
    name: f"from the raw profiles of {coverage.PROGRAMS} C++ test programs to `{' '.join(words)}`"
    for name, words in coverage.REPORTS.items()
}


def race_one(tool: Path, name: str, store: Store, timer: Timer) -> bool:
    workload = WORKLOADS[name]
    profiles = store.profiles(workload.dataset)
    our_output, their_output = timer.scratch / f"{name}.profweld", timer.scratch / f"{name}.llvm"
    cold = profiles if workload.cold_cache else None
    warm(profiles)
    llvm_arguments = workload.llvm_arguments or workload.arguments
    theirs = timer.measure([workload.llvm_program, *llvm_arguments(profiles, timer.scratch)], their_output, cold)
    our_arguments = workload.arguments(profiles, timer.scratch)
    # By default, a merge is written for the oldest release that could have made its inputs.
    release = ["--llvm-version=22"] if our_arguments[0] == "merge" else []
    ours = timer.measure([str(tool), *our_arguments, *release], our_output, cold)
    outcome = workload.judge(our_output, their_output)
    our_output.unlink()
    their_output.unlink()
    times = table.duration(theirs.seconds), table.duration(ours.seconds), table.ratio(theirs.seconds, ours.seconds)
    memory = table.size(theirs.peak_bytes), table.size(ours.peak_bytes)
    table.row(name, table.files(profiles), *times, *memory, outcome)
    return outcome != DIFFERENT


def prepare(names: list[str], store: Store) -> None:
    for name in names:
        store.folder(coverage.tested_library if name in coverage.REPORTS else WORKLOADS[name].dataset)


def race(tool: Path, names: list[str], store: Store, timer: Timer) -> bool:
    """Prints a row for each workload. Returns whether all outputs agree."""
    prepare(names, store)
    table.header("Workload", "Files", "LLVM 22", "profweld", "Faster by", "LLVM peak", "profweld peak", "Output")
    agreed = [(coverage.race_one if name in coverage.REPORTS else race_one)(tool, name, store, timer) for name in names]
    return all(agreed)
