#!/usr/bin/env python3
"""Run instrumented programs against a watching collector that is killed at random, and check every count.

Three services write in three ways: a merge pool, continuous mode, and uploads that are sometimes retried. Halfway, each
rolls out a second release, and a few runs of the first go on. The uploads of a fourth are so old that their periods
leave the window and expire during the run. Needs Linux, and clang with its profile runtime.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SERVICES = ("pool", "continuous", "upload")
RELEASES = (1, 2)
FUNCTIONS = 2000
STRAGGLERS = 0.1
RETRIES = 0.2
# The last third of the time has no kills, so that one process shows whether its memory grows.
KILLING_SHARE = 2 / 3
MOST_GROWTH = 1.2

# The service whose uploads are old, and how many periods they spend in the window and then in the state.
AGING = "aging"
PERIODS_IN_WINDOW = 3
PERIODS_PAST_WINDOW = 2
PERIODS_IN_RUN = 15
# The window is so much longer than the run that the other services stay in it.
SPARE_PERIODS = 100

COLLECT = [
    *("collect", "spool", "--state=state", "-o", "out/{route}.profdata", "--route=directory"),
    *("--dedupe=1d", "--max-wait=1s", "--keep-folders=10s", "--metrics=metrics.prom"),
]


@dataclass
class Tally:
    """What the programs of one service have done."""

    ticks: Counter[int] = field(default_factory=Counter)
    runs: int = 0
    retries: int = 0


@dataclass
class Soak:
    tool: str
    folder: Path
    seconds: float
    pause: float
    seed: int
    start: float = field(default_factory=time.monotonic)
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def period(self) -> int:
        """In seconds."""
        return max(2, round(self.seconds / PERIODS_IN_RUN))

    @property
    def window(self) -> int:
        """In periods."""
        return PERIODS_IN_RUN + SPARE_PERIODS

    def collect(self, *flags: str) -> list[str]:
        lengths = {"period": 1, "window": self.window, "retain": self.window + PERIODS_PAST_WINDOW}
        return [*COLLECT, *(f"--{name}={periods * self.period}s" for name, periods in lengths.items()), *flags]

    def progress(self) -> float:
        return (time.monotonic() - self.start) / self.seconds

    def output_of(self, *arguments: str) -> str:
        result = subprocess.run([self.tool, *arguments], cwd=self.folder, text=True, capture_output=True, check=False)
        if result.returncode:
            sys.exit(result.stderr)
        return result.stdout


def source(service: str, release: int) -> str:
    """Both releases call `tick` as often as the argument says, and differ in the control flow of `changed`."""
    branches = "if (n & 1) sink++;" * release
    others = "".join(f"void {service}_{n}(void) {{ if (sink) sink--; }}\n" for n in range(FUNCTIONS))
    return (
        "#include <stdlib.h>\n#include <unistd.h>\nvolatile int sink;\n"
        f"{others}void tick(void) {{}}\nvoid changed(int n) {{ {branches} }}\n"
        "int main(int argc, char **argv) {\n"
        "  for (int n = atoi(argv[1]); n > 0; n--) { tick(); changed(n); usleep(atoi(argv[2])); }\n"
        "}\n"
    )


def build(clang: str, folder: Path) -> None:
    for service in SERVICES:
        continuous = ["-mllvm", "-runtime-counter-relocation"] * (service == "continuous")
        for release in RELEASES:
            flags = ["-fprofile-instr-generate", *continuous, "-Wl,--build-id", "-o", f"{service}{release}"]
            subprocess.run(
                [clang, *flags, "-xc", "-"], cwd=folder, input=source(service, release), text=True, check=True
            )


def upload(content: bytes, target: Path, date: int | None = None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    hidden = target.with_name(".upload")
    hidden.write_bytes(content)
    if date:
        os.utime(hidden, (date, date))
    hidden.rename(target)


def produce_aging(soak: Soak) -> Counter[int]:
    """Returns the ticks of each period, by its number since the epoch."""
    ticks: Counter[int] = Counter()
    chance = random.Random(soak.seed)
    while not soak.stop.wait(soak.pause):
        count = chance.randint(1, 100)
        date = int(time.time()) - (soak.window - PERIODS_IN_WINDOW) * soak.period
        upload(f"tick\n1\n1\n{count}\n".encode(), soak.folder / f"spool/{AGING}/{ticks.total()}", date)
        ticks[date // soak.period] += count
    return ticks


def check_aging(soak: Soak, ticks: Counter[int]) -> bool:
    """Collects for the last time. The clock may pass into another period meanwhile, so either one may be current."""
    before = int(time.time()) // soak.period
    soak.output_of(*soak.collect("--settle=0"))
    currents = range(before, int(time.time()) // soak.period + 1)
    expected = [sum(count for period, count in ticks.items() if period > current - soak.window) for current in currents]
    (counted,) = entry_counts(soak, AGING, "tick")
    status = json.loads(soak.output_of("collect", "--state=state", "--status", "--json"))
    (held,) = (len(route["periods"]) for route in status["routes"] if route["name"] == AGING)
    print(f"{AGING}: {counted} of {expected[0]} ticks in the window, {held} of {len(ticks)} periods held")
    return counted in expected and held <= PERIODS_IN_WINDOW + PERIODS_PAST_WINDOW + 1 < len(ticks)


def produce(soak: Soak, service: str) -> Tally:
    tally = Tally()
    chance = random.Random(f"{soak.seed}{service}")
    # A retry comes some uploads later, when the first copy has usually been collected.
    recent: deque[tuple[bytes, Path]] = deque(maxlen=10)
    while not soak.stop.wait(soak.pause):
        release = 2 if soak.progress() > 0.5 and chance.random() > STRAGGLERS else 1
        ticks = chance.randint(1, 100)
        place = {
            "pool": "spool/pool/%m.profraw",
            "continuous": f"spool/continuous/{tally.runs}-%c.profraw",
            "upload": "upload.profraw",
        }[service]
        # A continuous program outlives the settle time, so only its mapping shows that it is not done.
        microseconds = 10_000 if service == "continuous" else 0
        command = [str(soak.folder / f"{service}{release}"), str(ticks), str(microseconds)]
        subprocess.run(command, cwd=soak.folder, env=os.environ | {"LLVM_PROFILE_FILE": place}, check=True)
        if service == "upload":
            if recent and chance.random() < RETRIES:
                upload(*recent[0])
                tally.retries += 1
            target = soak.folder / f"spool/upload/host{tally.runs // 50}/{tally.runs}.profraw"
            recent.append(((soak.folder / place).read_bytes(), target))
            upload(*recent[-1])
        tally.ticks[release] += ticks
        tally.runs += 1
    return tally


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def supervise(soak: Soak) -> tuple[int, list[float]]:
    """Returns the number of kills, and samples of the memory of the last collector."""
    chance = random.Random(soak.seed)
    kills = 0
    command = [soak.tool, *soak.collect("--watch", "--interval=0.1", "--settle=0.3", "--publish-every=2s", "-j", "2")]
    while soak.progress() < KILLING_SHARE:
        with subprocess.Popen(command, cwd=soak.folder, stderr=subprocess.DEVNULL) as collector:
            time.sleep(chance.uniform(0, 3))
            # Most of a collector's life is idle, so wait for a moment at which it has a batch.
            deadline = time.monotonic() + 2
            while time.monotonic() < deadline and not any((soak.folder / "spool").glob(".profweld-*")):
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.03))
            if collector.poll() is not None:
                sys.exit(f"a collector ended by itself, with {collector.returncode}")
            collector.kill()
        kills += 1
    memory = []
    with subprocess.Popen(command, cwd=soak.folder, stderr=subprocess.DEVNULL) as collector:
        while soak.progress() < 1 and collector.poll() is None:
            memory.append(resident_mib(collector.pid))
            time.sleep(0.2)
        collector.terminate()
    if collector.returncode:
        sys.exit(f"the last collector ended with {collector.returncode}")
    return kills, memory


def entry_counts(soak: Soak, service: str, function: str) -> list[int]:
    """The first counter of each record of a function, by its number of counters."""
    lines = soak.output_of("merge", "--text", f"out/{service}.profdata").splitlines()
    records = [(int(lines[at + 4]), int(lines[at + 6])) for at, line in enumerate(lines) if line == function]
    return [count for _, count in sorted(records)]


def report(soak: Soak, tallies: dict[str, Tally], kills: int, memory: list[float]) -> bool:
    status: dict[str, Any] = json.loads(soak.output_of("collect", "--state=state", "--status", "--json"))
    is_exact = status["inputs"]["rejected"] == 0 and not any(
        path.is_file() for path in (soak.folder / "spool").rglob("*")
    )
    for service, tally in tallies.items():
        counted = entry_counts(soak, service, "tick")
        by_release = entry_counts(soak, service, "changed")
        is_exact &= counted == [tally.ticks.total()] and by_release == [tally.ticks[release] for release in RELEASES]
        print(
            f"{service}: {tally.runs} runs, {tally.retries} retries, {counted[0]} of {tally.ticks.total()} ticks; "
            f"by release {by_release} of {list(tally.ticks.values())}"
        )
    quarter = len(memory) // 4
    early = statistics.median(memory[quarter : 2 * quarter])
    late = statistics.median(memory[-quarter:])
    print(f"{kills} kills, {status['batches']} batches, inputs {status['inputs']}, state of {status['bytes']} bytes")
    print(f"last collector: {early:.1f} MiB in its second quarter, {late:.1f} in its last, {max(memory):.1f} at most")
    is_level = late <= early * MOST_GROWTH
    print(f"counts are {'exact' if is_exact else 'WRONG'}, memory {'is level' if is_level else 'GROWS'}")
    return is_exact and is_level


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True, help="the profweld to test")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--pause", type=float, default=0.1, help="seconds between two runs of one service")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--clang", default="clang-22")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as threads:
        build(args.clang, Path(name))
        Path(name, "spool").mkdir()
        soak = Soak(str(args.tool.resolve()), Path(name), args.minutes * 60, args.pause, args.seed)
        producers = {service: threads.submit(produce, soak, service) for service in SERVICES}
        aging = threads.submit(produce_aging, soak)
        try:
            kills, memory = supervise(soak)
        finally:
            soak.stop.set()
        tallies = {service: producer.result() for service, producer in producers.items()}
        ages_well = check_aging(soak, aging.result())
        return 0 if report(soak, tallies, kills, memory) and ages_well else 1


if __name__ == "__main__":
    sys.exit(main())
