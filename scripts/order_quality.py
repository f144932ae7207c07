#!/usr/bin/env python3
"""Compare the function orders of profweld and llvm-profdata-22 on traces that neither has seen.

Each model makes 100 traces over 20,000 functions. Both tools order the first 80, and this script scores both orders
on the other 20. Prints a Markdown table, and exits 1 if a score is more than 2% worse than LLVM's.
"""

import argparse
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

LLVM = "llvm-profdata-22"
FUNCTIONS, TRACES, HELD_OUT = 20_000, 100, 20
# llvm-profdata's stand-in for the sizes of functions, which profiles do not hold.
FUNCTIONS_PER_PAGE = 32
TOLERANCE = 1.02

Trace = list[int]
# Invents a program, and returns what makes a trace of one run of it.
Model = Callable[[random.Random], Callable[[], Trace]]


def features(rng: random.Random) -> Callable[[], Trace]:
    """A shared start-up, then features of differing popularity in any order, which share a library."""
    library = range(2_000, 4_000)
    starts = sorted(rng.sample(range(library.stop + 1, FUNCTIONS), 150))
    bounds = itertools.pairwise([library.stop, *starts, FUNCTIONS])
    code = [[*range(start, end), *rng.sample(library, 20)] for start, end in bounds]
    popularity = [rng.uniform(0.2, 1) ** 2 for _ in code]

    def run() -> Trace:
        used = [feature for feature, chance in zip(code, popularity, strict=True) if rng.random() < chance]
        rng.shuffle(used)
        return [function for function in itertools.chain(range(library.start), *used) if rng.random() < 0.95]

    return run


def call_tree(rng: random.Random) -> Callable[[], Trace]:
    """A walk through a call tree in which most calls always happen and some depend on the input."""
    callees: list[list[tuple[int, float]]] = [[] for _ in range(FUNCTIONS)]
    for function in range(1, FUNCTIONS):
        callees[rng.randrange(function)].append((function, 1 if rng.random() < 0.8 else rng.uniform(0.2, 0.9)))

    def run(function: int = 0) -> Trace:
        called = [callee for callee, chance in callees[function] if rng.random() < chance]
        if function % 4 == 0:
            rng.shuffle(called)
        return [function, *itertools.chain.from_iterable(map(run, called))]

    return run


def scenarios(rng: random.Random) -> Callable[[], Trace]:
    """Five ways to start, each with its own choice and order of modules, cut off at any point."""
    modules = [range(start, start + 50) for start in range(0, FUNCTIONS, 50)]
    ways = [rng.sample(modules, len(modules) // 2) for _ in range(5)]

    def run() -> Trace:
        calls = list(itertools.chain.from_iterable(rng.choice(ways)))
        return jittered(rng, calls, 20)[: rng.randrange(len(calls) // 2, len(calls))]

    return run


def threads(rng: random.Random) -> Callable[[], Trace]:
    """One sequence that every run follows, blurred as if by racing threads. Some of its functions are rare."""
    chances = [rng.choice([1, 1, 0.5, 0.1]) for _ in range(FUNCTIONS)]
    return lambda: jittered(rng, [function for function, chance in enumerate(chances) if rng.random() < chance], 300)


def toolbox(rng: random.Random) -> Callable[[], Trace]:
    """Ten tools in one program, which share nothing and always run the same way."""
    size = FUNCTIONS // 10
    tools = [list(range(start, start + size)) for start in range(0, FUNCTIONS, size)]
    return lambda: rng.choice(tools)


MODELS: list[Model] = [features, call_tree, scenarios, threads, toolbox]


def jittered(rng: random.Random, calls: Trace, spread: float) -> Trace:
    return [function for _, function in sorted((rng.gauss(at, spread), call) for at, call in enumerate(calls))]


def make_traces(model: Model, seed: int) -> list[list[str]]:
    rng = random.Random(seed)
    # A name must not give away its function's place in the program.
    names = [f"f{number}" for number in rng.sample(range(FUNCTIONS), FUNCTIONS)]
    run = model(rng)
    return [[names[function] for function in dict.fromkeys(run())] for _ in range(TRACES)]


def text_profile(traces: list[list[str]]) -> str:
    header = f":ir\n:temporal_prof_traces\n{len(traces)}\n{len(traces)}\n"
    records = (f"f{number}\n1\n1\n1\n\n" for number in range(FUNCTIONS))
    return "".join([header, *(f"1\n{','.join(trace)}\n" for trace in traces), *records])


def score(order: list[str], traces: list[list[str]]) -> int:
    """The area under the page fault curve: the pages touched so far, summed over all calls."""
    pages = {name: place // FUNCTIONS_PER_PAGE for place, name in enumerate(order)}
    area = 0
    for trace in traces:
        touched = set()
        for name in filter(pages.__contains__, trace):
            touched.add(pages[name])
            area += len(touched)
    return area


def run_order(tool: str, profile: Path) -> tuple[list[str], float]:
    start = time.perf_counter()
    printed = subprocess.check_output([tool, "order", f"--num-test-traces={HELD_OUT}", profile], text=True)
    return [line for line in printed.splitlines() if not line.startswith("#")], time.perf_counter() - start


def contest(tool: str, model: Model, seed: int, profile: Path) -> tuple[float, float, float]:
    """Our score as a share of LLVM's, and the seconds of LLVM and of ours."""
    traces = make_traces(model, seed)
    profile.write_text(text_profile(traces))
    (theirs, their_seconds), (ours, our_seconds) = run_order(LLVM, profile), run_order(tool, profile)
    if sorted(ours) != sorted(theirs):
        sys.exit(f"{model.__name__}, seed {seed}: the tools order different functions")
    return score(ours, traces[-HELD_OUT:]) / score(theirs, traces[-HELD_OUT:]), their_seconds, our_seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", help="a release build of profweld")
    parser.add_argument("--seeds", type=int, default=3, help="programs made from each model")
    arguments = parser.parse_args()
    print("| Model | Score against LLVM's, mean | Worst | LLVM | profweld |\n|---|--:|--:|--:|--:|")
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for model in MODELS:
            rounds = [contest(arguments.tool, model, seed, Path(scratch, "traces")) for seed in range(arguments.seeds)]
            ratios, theirs, ours = zip(*rounds, strict=True)
            scores = f"{statistics.mean(ratios) - 1:+.1%} | {max(ratios) - 1:+.1%}"
            seconds = f"{statistics.median(theirs):.2f} s | {statistics.median(ours):.2f} s"
            print(f"| `{model.__name__}` | {scores} | {seconds} |", flush=True)
            passed &= max(ratios) <= TOLERANCE
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
