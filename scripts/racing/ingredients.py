"""Names and counts that compress and spread like those of real programs."""

import functools
import random
from array import array

SYLLABLES = [b"%c%c%c" % (a, b, c) for a in b"bcdfglmprstv" for b in b"aeiou" for c in b"lnrtx"]
POOL_SIZE = 1 << 18
MOODS = 8


@functools.cache
def scopes() -> list[bytes]:
    """Mangled paths such as `5colex9tirbanmut`, drawn from a small vocabulary."""
    rng = random.Random("scopes")
    words = [b"".join(rng.choices(SYLLABLES, k=rng.randint(1, 4))) for _ in range(600)]
    parts = [b"%d%s" % (len(word), word) for word in words]
    return [b"".join(rng.choices(parts, k=rng.randint(2, 9))) for _ in range(4096)]


def function_names(rng: random.Random, count: int) -> list[bytes]:
    """Distinct names of about 100 bytes. Neighbours share scopes, as in one source file."""
    outer = rng.choices(rng.choices(scopes(), k=1 + count // 50), k=count)
    inner = rng.choices(rng.choices(scopes(), k=1 + count // 5), k=count)
    return [b"_ZN%s%sE%012x" % (a, b, rng.getrandbits(48)) for a, b in zip(outer, inner, strict=True)]


def count(rng: random.Random) -> int:
    """Mostly a handful, sometimes billions."""
    return 1 + rng.getrandbits(min(32, 1 + int(rng.expovariate(0.2))))


@functools.cache
def counter_pools() -> list[memoryview]:
    """Counters to slice from, one pool for each way in which a run may go.

    The same stretches are cold in every pool, as most of a program is in every run.
    """
    rng = random.Random("counters")
    counts = array("Q", (count(rng) for _ in range(1 << 14)))
    pools = [array("Q") for _ in range(MOODS)]
    while len(pools[0]) < POOL_SIZE:
        length, chance = rng.randint(4, 120), rng.choice([0, 0, 0, 0.2, 0.7, 1])
        for pool in pools:
            start = rng.randrange(len(counts) - length)
            pool.extend(counts[start : start + length] if rng.random() < chance else [0] * length)
    return [memoryview(pool) for pool in pools]
