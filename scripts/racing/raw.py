"""Imaginary programs, and the raw profiles (version 10, 64-bit, little-endian) that their runs would write."""

import hashlib
import random
import struct
import zlib
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from .ingredients import POOL_SIZE, count, counter_pools, function_names

MAGIC, VERSION, IR_LEVEL = 0xFF6C70726F667281, 10, 1 << 56
CALL_TARGETS, MEMOP_SIZES = 0, 1
# A data record as 64-bit words.
RECORD_WORDS, NAME_HASH, FUNCTION_HASH, COUNTER_POINTER, FUNCTION_POINTER, SHAPE = 8, 0, 1, 2, 4, 6
FUNCTION_BYTES = 0x90
COUNTERS_PER_FUNCTION = [1] * 40 + [2] * 16 + list(range(3, 12)) * 3 + [14, 17, 22, 30, 48, 110]


@dataclass(frozen=True)
class Instrumentation:
    """How a program was built, and what its value sites see."""

    ir_level: bool = False
    share_with_sites: float = 0.0
    values_per_site: Sequence[int] = ()
    foreign_targets: int = 0


@dataclass(frozen=True)
class ObjectFile:
    """The functions of one source file, column by column."""

    name_hashes: "array[int]"
    function_hashes: "array[int]"
    counters: list[int]
    names_chunk: bytes
    pool_offset: int

    def run(self, rng: random.Random) -> memoryview:
        return rng.choice(counter_pools())[self.pool_offset :][: sum(self.counters)]


def leb128(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + leb128(value >> 7)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def compile_objects(rng: random.Random, functions: int, per_object: int = 250) -> list[ObjectFile]:
    objects = []
    for start in range(0, functions, per_object):
        names = function_names(rng, min(per_object, functions - start))
        plain = b"\x01".join(names)
        packed = zlib.compress(plain, 4)
        counters = rng.choices(COUNTERS_PER_FUNCTION, k=len(names))
        objects.append(
            ObjectFile(
                name_hashes=array("Q", b"".join([hashlib.md5(name).digest()[:8] for name in names])),
                function_hashes=array("Q", [rng.getrandbits(60) for _ in names]),
                counters=counters,
                names_chunk=leb128(len(plain)) + leb128(len(packed)) + packed,
                pool_offset=rng.randrange(POOL_SIZE - sum(counters)),
            )
        )
    return objects


class Program:
    """An executable or shared library, linked from object files."""

    def __init__(self, rng: random.Random, objects: list[ObjectFile], build: Instrumentation) -> None:
        self.objects, self.build = objects, build
        self.build_id = padded(struct.pack("<Q", 20) + rng.randbytes(20))
        self.names = b"".join(part.names_chunk for part in objects)
        sizes = [size for part in objects for size in part.counters]
        self.functions, self.counters = len(sizes), sum(sizes)
        # The counters lie just below the records, and each record points at its own relative to itself.
        self.counters_delta = (1 << 64) - 8 * self.counters
        starts = accumulate(sizes[:-1], initial=0)
        self.records = array("Q", bytes(8 * RECORD_WORDS * self.functions))
        self.set_column(NAME_HASH, b"".join(part.name_hashes for part in objects))
        self.set_column(FUNCTION_HASH, b"".join(part.function_hashes for part in objects))
        self.set_column(COUNTER_POINTER, [self.counters_delta + 8 * at - 64 * n for n, at in enumerate(starts)])
        self.set_column(SHAPE, sizes)
        profiled = sorted(rng.sample(range(self.functions), int(self.functions * build.share_with_sites)))
        self.sites = [self.add_sites(rng, function) for function in profiled]

    def set_column(self, word: int, values: Sequence[int]) -> None:
        self.records[word::RECORD_WORDS] = array("Q", values)

    def add_sites(self, rng: random.Random, function: int) -> tuple[int, list[list[int]]]:
        """Gives a function sites of one kind. Returns the kind and, for each site, the values that it may see."""
        kind, sites = rng.choice([CALL_TARGETS, CALL_TARGETS, MEMOP_SIZES]), rng.randint(1, 3)
        self.records[RECORD_WORDS * function + SHAPE] |= sites << (32 + 16 * kind)
        most = max(self.build.values_per_site)
        if kind == MEMOP_SIZES:
            return kind, [rng.sample(range(256), most + 1) for _ in range(sites)]
        foreign = [-FUNCTION_BYTES * (1 + n) for n in range(self.build.foreign_targets)]
        own = range(0, FUNCTION_BYTES * self.functions, FUNCTION_BYTES)
        return kind, [foreign + rng.sample(own, most + 1) for _ in range(sites)]

    def run(self, rng: random.Random) -> bytes:
        """The profile of one run, loaded at a random address."""
        base = 0x5500_0000_0000 + (rng.getrandbits(28) << 12)
        if self.build.ir_level:
            self.set_column(FUNCTION_POINTER, range(base, base + FUNCTION_BYTES * self.functions, FUNCTION_BYTES))
        version = VERSION | (IR_LEVEL if self.build.ir_level else 0)
        sizes = (len(self.build_id), self.functions, 0, self.counters, 0, 0, 0, len(self.names))
        header = struct.pack("<16Q", MAGIC, version, *sizes, self.counters_delta, base + 8, base, 0, 0, 2)
        counters = [part.run(rng) for part in self.objects]
        values = [self.value_block(rng, kind, sites, base) for kind, sites in self.sites]
        return b"".join([header, self.build_id, self.records, *counters, padded(self.names), *values])

    def value_block(self, rng: random.Random, kind: int, sites: list[list[int]], base: int) -> bytes:
        shift = base if kind == CALL_TARGETS else 0
        seen = [rng.sample(site, rng.choice(self.build.values_per_site)) for site in sites]
        pairs = array("Q", [word for site in seen for value in site for word in (value + shift, count(rng))])
        body = padded(struct.pack("<II", kind, len(sites)) + bytes(map(len, seen))) + pairs.tobytes()
        return struct.pack("<II", 8 + len(body), 1) + body
