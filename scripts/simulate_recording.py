#!/usr/bin/env python3
"""Write a simulated branch recording of an x86-64 or AArch64 program to standard output. Needs Debian's llvm-22."""

import argparse
import random
import sys
from pathlib import Path

from racing.recordings import Process

PID = 4242


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--spoiled", type=float, default=0, help="the share of samples that have a wrong record")
    parser.add_argument("--perf-data", action="store_true", help="write perf.data, not the text of perf script")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    process = Process(arguments.program)
    samples = [process.sample(rng) for _ in range(arguments.samples)]
    samples = [process.spoil(sample, rng) if rng.random() < arguments.spoiled else sample for sample in samples]
    output = process.perf_data(PID, samples) if arguments.perf_data else process.script(PID, samples).encode()
    sys.stdout.buffer.write(output)


if __name__ == "__main__":
    main()
