"""profweld beside itself: more threads, more files, more functions."""

import filecmp
from dataclasses import dataclass, replace
from pathlib import Path

from . import table
from .datasets import Store
from .measure import Measurement, Timer, warm
from .workloads import MAIN_WORKLOADS, WORKLOADS

THREADS = (1, 2, 64)
GROWTH = 10


@dataclass(frozen=True)
class Study:
    tool: Path
    store: Store
    timer: Timer

    def measure(self, name: str, profiles: list[Path], *flags: str, output: str = "output") -> Measurement:
        command = [str(self.tool), *WORKLOADS[name].arguments(profiles, self.timer.scratch), *flags]
        return self.timer.measure(command, self.timer.scratch / output)

    def threads(self, name: str) -> bool:
        """Returns whether every thread count wrote the same bytes."""
        profiles = self.store.profiles(WORKLOADS[name].dataset)
        warm(profiles)
        one, two, many = (self.measure(name, profiles, f"-j={n}", output=f"{name}.{n}") for n in THREADS)
        first, *others = outputs = [self.timer.scratch / f"{name}.{n}" for n in THREADS]
        same = all(filecmp.cmp(first, other, shallow=False) for other in others)
        for output in outputs:
            output.unlink()
        times = table.duration(one.seconds), table.duration(two.seconds), table.ratio(one.seconds, two.seconds)
        peaks = (table.size(result.peak_bytes) for result in (one, two, many))
        table.row(name, *times, *peaks, "same bytes" if same else "DIFFERENT")
        return same

    def growth(self, name: str) -> None:
        """A single file grows by its functions. A set of files is listed several times over."""
        dataset = WORKLOADS[name].dataset
        few = self.store.profiles(dataset)
        if len(few) == 1:
            grown, many = "functions", replace(self.store, scale=GROWTH * self.store.scale).profiles(dataset)
        else:
            grown, many = "files", few * GROWTH
        warm(list({*few, *many}))
        small, large = self.measure(name, few), self.measure(name, many)
        times = table.duration(small.seconds), table.duration(large.seconds), table.ratio(large.seconds, small.seconds)
        table.row(name, grown, *times, table.size(small.peak_bytes), table.size(large.peak_bytes))


def scaling(tool: Path, names: list[str], store: Store, timer: Timer) -> bool:
    """Prints two tables. Returns whether the thread count left every output unchanged."""
    study = Study(tool, store, timer)
    names = names or list(MAIN_WORKLOADS)
    table.header("Workload", "`-j 1`", "`-j 2`", "Faster by", *(f"Peak at `-j {n}`" for n in THREADS), "Output")
    repeatable = [study.threads(name) for name in names]
    print()
    table.header(
        "Workload", f"{GROWTH} times the", "Time before", "Time after", "Slower by", "Peak before", "Peak after"
    )
    for name in names:
        study.growth(name)
    return all(repeatable)
