"""Peak memory against the limit, for each kind of input, on few threads and on many."""

import filecmp
from pathlib import Path

from . import datasets, table
from .datasets import Dataset, Store
from .measure import Timer
from .workloads import Arguments, merge, merge_with_binary

LIMIT_MIB = 48
THREADS = (1, 8)

CASES: dict[str, tuple[Dataset, Arguments]] = {
    "one raw profile": (datasets.one_huge, merge()),
    "raw profiles of many programs": (datasets.past_memory, merge()),
    "runs of one program": (datasets.pgo_fleet, merge()),
    "gzipped raw profiles": (datasets.packed_services, merge()),
    "indexed profiles": (datasets.indexed_shards, merge()),
    "an archive of indexed profiles": (datasets.archived_shards, merge()),
    "one text profile": (datasets.large_text, merge()),
    "text output": (datasets.huge_indexed, merge("--text")),
    "edits": (datasets.large_text, merge("--keep-hottest=99%", "--no-function=7$", "--filter-inlinees")),
    "sample profiles of many services": (datasets.sampled_services, merge()),
    "one text sample profile": (datasets.sample_text, merge("--text")),
    "perf recordings": (datasets.perf_fleet, merge_with_binary("--profiled-binary")),
    "heap profiles": (datasets.memprof, merge_with_binary("--profiled-binary")),
}


def check_peaks(tool: Path, store: Store, timer: Timer) -> bool:
    """Prints a row for each case. Returns whether all stay within the limit and write what they write without it."""
    limited_columns = [f"{LIMIT_MIB} MiB, {threads} threads" for threads in THREADS]
    table.header("Inputs", "Files", "No limit", *limited_columns, "Outcome")
    expected, output = timer.scratch / "unlimited", timer.scratch / "limited"
    outcomes = []
    for name, (dataset, arguments) in CASES.items():
        profiles = store.profiles(dataset)
        command = [str(tool), *arguments(profiles, timer.scratch)]
        runs = [timer.run_once([*command, "-o", str(expected)])]
        outcome = "ok"
        for threads in THREADS:
            runs.append(timer.run_once([*command, f"--max-memory={LIMIT_MIB}M", f"-j={threads}", "-o", str(output)]))
            if runs[-1].peak_bytes > LIMIT_MIB << 20:
                outcome = "PAST THE LIMIT"
            if not filecmp.cmp(output, expected, shallow=False):
                outcome = "DIFFERENT"
        cells = [f"{table.size(run.peak_bytes)}, {table.duration(run.seconds)}" for run in runs]
        table.row(name, table.files(profiles), *cells, outcome)
        outcomes.append(outcome)
    return set(outcomes) == {"ok"}
