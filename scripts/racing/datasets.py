"""The sets of input files. Each is made once, from a fixed seed, and kept for later races."""

import gzip
import random
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import LLVM
from .programs import allocating_program, correlated_program, sampled_program
from .raw import Instrumentation, Program, compile_objects
from .recordings import Process
from .samples import Service

COVERAGE = Instrumentation()
IR_COUNTS = Instrumentation(ir_level=True)
PGO = Instrumentation(ir_level=True, share_with_sites=0.2, values_per_site=[0, 0, 0, 0, 1, 1, 3], foreign_targets=1)
# The profile runtime keeps 24 values at a site.
BUSY_PGO = Instrumentation(ir_level=True, share_with_sites=0.6, values_per_site=[12, 22, 24, 24], foreign_targets=6)


@dataclass(frozen=True)
class Recipe:
    """What a dataset is made with. Profiles go into `folder/profiles`, and a binary beside that."""

    folder: Path
    rng: random.Random
    store: "Store"

    def scaled(self, amount: int) -> int:
        return max(2, round(amount * self.store.scale))

    def path(self, number: int, suffix: str) -> Path:
        return self.folder / "profiles" / f"{number:06}.{suffix}"

    def program(self, functions: int, build: Instrumentation) -> Program:
        return Program(self.rng, compile_objects(self.rng, functions), build)

    def write_runs(self, runs: int, programs: list[Program]) -> None:
        """The programs take turns."""
        for run in range(runs):
            self.path(run, "profraw").write_bytes(programs[run % len(programs)].run(self.rng))

    def write_converted(self, path: Path, profile: bytes, *flags: str) -> None:
        source = self.folder / "source"
        source.write_bytes(profile)
        subprocess.run([LLVM, "merge", *flags, source, "-o", path], check=True)
        source.unlink()


Dataset = Callable[[Recipe], None]


@dataclass(frozen=True)
class Store:
    """The folder that keeps the datasets of every scale."""

    root: Path
    scale: float

    def folder(self, dataset: Dataset) -> Path:
        name = dataset.__name__.replace("_", "-")
        folder = self.root / f"{name}-x{self.scale:g}"
        if not folder.exists():
            print(f"making {folder}", file=sys.stderr)
            unfinished = self.root / f"{folder.name}.unfinished"
            shutil.rmtree(unfinished, ignore_errors=True)
            (unfinished / "profiles").mkdir(parents=True)
            dataset(Recipe(unfinished, random.Random(name), self))
            unfinished.rename(folder)
        return folder

    def profiles(self, dataset: Dataset) -> list[Path]:
        return sorted((self.folder(dataset) / "profiles").iterdir())


def coverage_fleet(make: Recipe) -> None:
    make.write_runs(make.scaled(500), [make.program(8_000, COVERAGE)])


def pgo_fleet(make: Recipe) -> None:
    make.write_runs(make.scaled(400), [make.program(6_000, PGO)])


def test_suite(make: Recipe) -> None:
    libraries = compile_objects(make.rng, 60_000)
    for test in range(make.scaled(120)):
        objects = compile_objects(make.rng, 300) + make.rng.sample(libraries, make.rng.randint(30, 110))
        make.path(test, "profraw").write_bytes(Program(make.rng, objects, COVERAGE).run(make.rng))


def indexed_shards(make: Recipe) -> None:
    objects = compile_objects(make.rng, make.scaled(200_000))
    for shard in range(10):
        linked = objects[:1] + [part for part in objects[1:] if make.rng.random() < 0.85]
        make.write_converted(make.path(shard, "profdata"), Program(make.rng, linked, IR_COUNTS).run(make.rng))


def one_huge(make: Recipe) -> None:
    make.write_runs(1, [make.program(make.scaled(1_000_000), IR_COUNTS)])


def past_memory(make: Recipe) -> None:
    libraries = compile_objects(make.rng, make.scaled(20_000))
    for service in range(15):
        objects = compile_objects(make.rng, make.scaled(100_000)) + libraries
        make.path(service, "profraw").write_bytes(Program(make.rng, objects, IR_COUNTS).run(make.rng))


def packed_services(make: Recipe) -> None:
    for number, profile in enumerate(make.store.profiles(past_memory)[:8]):
        make.path(number, "profraw.gz").write_bytes(gzip.compress(profile.read_bytes(), 1))


def archived_shards(make: Recipe) -> None:
    with tarfile.open(make.path(0, "tar.gz"), "w:gz", compresslevel=1) as archive:
        for profile in make.store.profiles(indexed_shards)[:5]:
            archive.add(profile, profile.name)


def huge_indexed(make: Recipe) -> None:
    make.write_converted(make.path(0, "profdata"), make.store.profiles(one_huge)[0].read_bytes())


def large_text(make: Recipe) -> None:
    profile = make.program(make.scaled(400_000), PGO).run(make.rng)
    make.write_converted(make.path(0, "proftext"), profile, "--text")


def sample_fleet(make: Recipe) -> None:
    service = Service(make.rng, 5_000)
    for host in range(make.scaled(16)):
        make.write_converted(make.path(host, "afdo"), service.profile(make.rng, 0.6), "--sample", "--extbinary")


def sampled_services(make: Recipe) -> None:
    for number in range(12):
        profile = Service(make.rng, make.scaled(10_000)).profile(make.rng, 1.0)
        make.write_converted(make.path(number, "afdo"), profile, "--sample", "--extbinary")


def sample_text(make: Recipe) -> None:
    make.path(0, "txt").write_bytes(Service(make.rng, make.scaled(40_000)).profile(make.rng, 1.0))


def two_tiny(make: Recipe) -> None:
    make.write_runs(2, [make.program(8, COVERAGE)])


def many_tiny(make: Recipe) -> None:
    make.write_runs(make.scaled(100_000), [make.program(8, COVERAGE)])


def interleaved(make: Recipe) -> None:
    make.write_runs(make.scaled(750), [make.program(make.rng.randint(1_000, 6_000), COVERAGE) for _ in range(50)])


def shared_libraries(make: Recipe) -> None:
    modules = [make.program(make.rng.choice([20, 40, 80, 300]), PGO) for _ in range(80)]
    for run in range(make.scaled(250)):
        loaded = [module for module in modules if make.rng.random() < 0.9]
        make.path(run, "profraw").write_bytes(b"".join(module.run(make.rng) for module in loaded))


def full_value_sites(make: Recipe) -> None:
    program = make.program(1_500, BUSY_PGO)
    # Values are slow to make up, so runs repeat.
    runs = [program.run(make.rng) for _ in range(25)]
    for run in range(make.scaled(400)):
        make.path(run, "profraw").write_bytes(runs[run % len(runs)])


def memprof(make: Recipe) -> None:
    program = allocating_program(make.folder)
    for run in range(make.scaled(200)):
        with make.path(run, "memprofraw").open("wb") as profile:
            environment = {"MEMPROF_OPTIONS": "log_path=stdout"}
            subprocess.run([program, str(8 + run)], env=environment, stdout=profile, check=True)


def perf_fleet(make: Recipe) -> None:
    process = Process(sampled_program(make.folder, make.scaled(2_000)))
    # Hosts run the same code, so they meet the same paths again and again.
    paths = [process.sample(make.rng) for _ in range(make.scaled(50_000))]
    for host in range(16):
        samples = make.rng.choices(paths, k=make.scaled(20_000))
        make.path(host, "perf.data").write_bytes(process.perf_data(4000 + host, samples))


def correlated(make: Recipe) -> None:
    program = correlated_program(make.folder, 4_000)
    for run in range(make.scaled(1_000)):
        subprocess.run([program, str(run)], env={"LLVM_PROFILE_FILE": str(make.path(run, "proflite"))}, check=True)
