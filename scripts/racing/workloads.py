"""What is raced: a dataset, a command line, and how the two outputs are compared."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from . import LLVM, datasets, verdicts
from .datasets import Dataset
from .verdicts import Judge

Arguments = Callable[[list[Path], Path], list[str]]
"""From the input profiles and a scratch folder to the words of a command line, without its `-o`."""


def listed(lines: Iterable[object], scratch: Path) -> str:
    path = scratch / "inputs.list"
    path.write_text("".join(f"{line}\n" for line in lines))
    return f"--input-files={path}"


def merge(*flags: str) -> Arguments:
    return lambda profiles, scratch: ["merge", *flags, listed(profiles, scratch)]


def merge_weighted(profiles: list[Path], scratch: Path) -> list[str]:
    return ["merge", listed((f"{1 + n % 20},{path}" for n, path in enumerate(profiles)), scratch)]


def merge_decaying(profiles: list[Path], scratch: Path) -> list[str]:
    return ["merge", listed((f"{0.9 ** (n % 20):.6f},{path}" for n, path in enumerate(profiles)), scratch)]


def merge_with_binary(flag: str) -> Arguments:
    return lambda profiles, scratch: merge(flag, str(profiles[0].parent.with_name("program")))(profiles, scratch)


def llvm_fold_order(threads: int) -> list[int]:
    """The order in which the results of LLVM's threads end up in its output."""
    groups = [[thread] for thread in range(threads)]
    while len(groups) > 1:
        half = len(groups) // 2
        folded = [groups[n] + groups[n + half] for n in range(half)]
        if len(groups) % 2:
            folded[0] += groups[-1]
        groups = folded
    return groups[0]


def merge_heaps_with_llvm(profiles: list[Path], scratch: Path) -> list[str]:
    """LLVM keeps one heap profile a thread, so it gets a thread for each, arranged to come out in input order."""
    arranged = [path for _, path in sorted(zip(llvm_fold_order(len(profiles)), profiles, strict=True))]
    return [*merge_with_binary("--profiled-binary")(arranged, scratch), f"-j={len(profiles)}"]


def generate_with_llvm(recordings: list[Path], scratch: Path) -> list[str]:
    """A shell script that prints each recording and then reads all the text at once, which is LLVM's fastest way."""
    program = recordings[0].parent.with_name("program")
    text = shlex.quote(str(scratch / "script"))
    steps = [f"perf script --show-mmap-events -F ip,brstack -i {shlex.quote(str(path))}" for path in recordings]
    generate = f'llvm-profgen-22 --binary={shlex.quote(str(program))} --perfscript={text} "$@"'
    return ["-ec", f"({'; '.join(steps)}) >{text}; {generate}; rm {text}", "sh"]


def show(profiles: list[Path], _: Path) -> list[str]:
    return ["show", "--all-functions", "--counts", str(profiles[0])]


def overlap(profiles: list[Path], _: Path) -> list[str]:
    return ["overlap", str(profiles[0]), str(profiles[1])]


@dataclass(frozen=True)
class Workload:
    summary: str
    dataset: Dataset
    arguments: Arguments
    llvm_arguments: Arguments | None = None
    llvm_program: str = LLVM
    cold_cache: bool = False
    judge: Judge = verdicts.same_bytes


MAIN_WORKLOADS = {
    "coverage-fleet": Workload("runs of one coverage build", datasets.coverage_fleet, merge()),
    "pgo-fleet": Workload("runs of one IR PGO build, with value profiles", datasets.pgo_fleet, merge()),
    "test-suite": Workload("test programs that link the same libraries", datasets.test_suite, merge()),
    "indexed-shards": Workload("large indexed profiles of one program", datasets.indexed_shards, merge()),
    "one-huge": Workload("one raw profile of a million functions", datasets.one_huge, merge()),
    "sample-fleet": Workload("sample profiles of one service", datasets.sample_fleet, merge("--sample")),
}

WORKLOADS = MAIN_WORKLOADS | {
    "memprof": Workload(
        "heap profiles of 2,197 contexts each",
        datasets.memprof,
        merge_with_binary("--profiled-binary"),
        llvm_arguments=merge_heaps_with_llvm,
    ),
    "perf-fleet": Workload(
        "simulated branch recordings of 16 hosts, beside perf script and llvm-profgen",
        datasets.perf_fleet,
        merge_with_binary("--profiled-binary"),
        llvm_arguments=generate_with_llvm,
        llvm_program="sh",
        judge=verdicts.same_samples,
    ),
    "correlated": Workload(
        "counters, with names in the binary", datasets.correlated, merge_with_binary("--binary-file")
    ),
    "two-tiny": Workload("start-up time", datasets.two_tiny, merge()),
    "many-tiny": Workload("100,000 files of eight functions", datasets.many_tiny, merge()),
    "text-in": Workload("a large text profile to indexed", datasets.large_text, merge()),
    "text-out": Workload("a large indexed profile to text", datasets.huge_indexed, merge("--text")),
    "sample-text": Workload("a large sample profile, text to text", datasets.sample_text, merge("--sample", "--text")),
    "interleaved": Workload("runs of 50 programs in turn", datasets.interleaved, merge()),
    "shared-libraries": Workload("runs that load most of 80 libraries", datasets.shared_libraries, merge()),
    "full-value-sites": Workload(
        "nearly full sites, with calls into other modules",
        datasets.full_value_sites,
        merge(),
        judge=verdicts.same_counts,
    ),
    "weighted": Workload("coverage-fleet with weights from 1 to 20", datasets.coverage_fleet, merge_weighted),
    "past-memory": Workload(
        "15 services of 120,000 functions, within 256 MiB",
        datasets.past_memory,
        merge("--max-memory=256M"),
        llvm_arguments=merge(),
    ),
    "fractions": Workload(
        "pgo-fleet with fractional weights, beside LLVM's plain sum",
        datasets.pgo_fleet,
        merge_decaying,
        llvm_arguments=merge(),
        judge=verdicts.same_functions,
    ),
    "normalized": Workload(
        "pgo-fleet with --normalize=file, beside LLVM's plain sum",
        datasets.pgo_fleet,
        merge("--normalize=file"),
        llvm_arguments=merge(),
        judge=verdicts.same_functions,
    ),
    "cold-cache": Workload("coverage-fleet read from disk", datasets.coverage_fleet, merge(), cold_cache=True),
    "show": Workload("every count of one-huge, indexed", datasets.huge_indexed, show),
    "overlap": Workload("two files of indexed-shards", datasets.indexed_shards, overlap),
}
