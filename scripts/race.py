#!/usr/bin/env python3
"""Race the release build of profweld against llvm-profdata-22 and print the results as Markdown.

Needs Linux, GNU time, and Debian's llvm-22, clang-22, libclang-rt-22-dev and linux-perf.
Exits 1 if an output differs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from racing.contest import SUMMARIES, prepare, race
from racing.datasets import Store
from racing.measure import Timer
from racing.peaks import check_peaks
from racing.scaling import scaling

PROJECT = Path(__file__).resolve().parent.parent


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:18}{summary}" for name, summary in SUMMARIES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"workloads:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--dir", type=Path, default=PROJECT / "target/race", help="where inputs are made and kept")
    parser.add_argument("--tool", type=Path, help="race this program instead of building profweld")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the files or functions of each workload")
    parser.add_argument("--runs", type=int, default=3, help="least number of runs behind each median")
    parser.add_argument(
        "--scaling", action="store_true", help="compare profweld with itself as threads and inputs grow"
    )
    parser.add_argument("--peaks", action="store_true", help="measure peak memory against a limit, for each input kind")
    parser.add_argument("--prepare", action="store_true", help="only make the inputs")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.workloads) - set(SUMMARIES):
        parser.error(f"unknown workloads: {', '.join(sorted(unknown))}")
    return arguments


def release_build() -> Path:
    target = PROJECT / "target"
    subprocess.run(["cargo", "build", "--release", "--target-dir", target], cwd=PROJECT, check=True)
    return target / "release/profweld"


def main() -> int:
    arguments = parse_arguments()
    store = Store(arguments.dir.resolve(), arguments.scale)
    names = arguments.workloads or list(SUMMARIES)
    if arguments.prepare:
        prepare(names, store)
        return 0
    tool = (arguments.tool or release_build()).absolute()
    store.root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.root) as scratch:
        timer = Timer(Path(scratch), arguments.runs)
        if arguments.peaks:
            return int(not check_peaks(tool, store, timer))
        if arguments.scaling:
            return int(not scaling(tool, arguments.workloads, store, timer))
        return int(not race(tool, names, store, timer))


if __name__ == "__main__":
    sys.exit(main())
