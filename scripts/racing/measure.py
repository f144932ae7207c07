"""Time and peak memory of whole processes."""

import os
import shlex
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# Quick commands repeat until they have run for this long, so that their medians are steady too.
LEAST_SECONDS = 0.5


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: float


def warm(paths: list[Path]) -> None:
    for path in paths:
        path.read_bytes()


def evict(paths: list[Path]) -> None:
    """Drops files from the page cache. Only clean pages can go, hence the sync."""
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True)
class Timer:
    scratch: Path
    runs: int

    def measure(self, command: list[str], output: Path, cold: list[Path] | None = None) -> Measurement:
        """The medians of a command that writes `output`. The `cold` files start every run out of the page cache."""
        results: list[Measurement] = []
        while len(results) < self.runs or sum(result.seconds for result in results) < LEAST_SECONDS:
            output.unlink(missing_ok=True)
            if cold:
                evict(cold)
            results.append(self.run_once([*command, "-o", str(output)]))
        return Measurement(
            statistics.median(result.seconds for result in results),
            statistics.median(result.peak_bytes for result in results),
        )

    def run_once(self, command: list[str]) -> Measurement:
        # A direct child would inherit this interpreter's peak memory, so GNU time stands between.
        peak = self.scratch / "peak"
        start = time.perf_counter()
        process = subprocess.run(
            ["time", "--format=%M", f"--output={peak}", *command], check=False, capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"{shlex.join(command)} failed:\n{process.stderr}")
        return Measurement(seconds, 1024 * int(peak.read_text()))
