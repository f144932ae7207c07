"""The Spark context of the job, and what one of its tasks may use of a machine."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pyspark import SparkConf, SparkContext

from . import JobError

# profweld refuses a smaller limit.
LEAST_MIB = 16

_MIB_IN = {"b": 2**-20, "k": 2**-10, "m": 1, "g": 2**10, "t": 2**20, "p": 2**30}


@contextlib.contextmanager
def context() -> Iterator[SparkContext]:
    """A context whose executors can import this package.

    Make it once, and before any slow work. In cluster mode, YARN allows one context and waits only 100 seconds for it.
    """
    package = Path(__file__).parent
    with tempfile.TemporaryDirectory() as directory, SparkContext(conf=SparkConf()) as spark:
        # Otherwise it came in an archive through --py-files, and the executors have it.
        if package.is_dir():
            spark.addPyFile(shutil.make_archive(f"{directory}/{package.name}", "zip", package.parent, package.name))
        yield spark


@dataclass(frozen=True)
class Allowance:
    """The cores and memory of one task. Left to itself, each merge would take the whole machine."""

    cores: int
    # Known where the executor runs in a container. Elsewhere it follows from the executor's machine.
    mib: int | None

    @classmethod
    def of(cls, settings: Mapping[str, str]) -> "Allowance":
        cores = max(1, int(float(settings.get("spark.task.cpus", "1"))))
        master = settings.get("spark.master", "")
        if not master.startswith(("yarn", "k8s")):
            return cls(cores, None)
        # The container is killed if the processes beside the JVM outgrow these. Half is left to Python and the JVM.
        usual_factor = "0.4" if master.startswith("k8s") else "0.1"
        factor = float(settings.get("spark.executor.memoryOverheadFactor", usual_factor))
        overhead = max(384, factor * _mib(settings.get("spark.executor.memory", "1g")))
        if "spark.executor.memoryOverhead" in settings:
            overhead = _mib(settings["spark.executor.memoryOverhead"])
        beside_jvm = overhead + _mib(settings.get("spark.executor.pyspark.memory", "0"))
        tasks = max(1, int(settings.get("spark.executor.cores", "1")) // cores)
        return cls(cores, int(beside_jvm / 2 / tasks))

    def flags(self) -> list[str]:
        """The flags of a merge on this machine."""
        mib = self.mib
        if mib is None:
            mib = _machine_mib() // 2 * self.cores // max(self.cores, os.cpu_count() or 1)
        return [f"--num-threads={self.cores}", f"--max-memory={max(mib, LEAST_MIB)}M"]


def _machine_mib() -> int:
    """The memory of this machine, or of the container that stands for it."""
    allowed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        allowed = min(allowed, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return allowed >> 20


def _mib(size: str) -> float:
    """One of Spark's sizes of memory, which are in MiB unless they have a unit."""
    parts = re.fullmatch(r"(\d+)(?:([kmgtp])i?b?|(b))?", size.strip().lower())
    if not parts:
        raise JobError(f"Spark's settings have '{size}' where a size of memory belongs")
    return int(parts[1]) * _MIB_IN[parts[2] or parts[3] or "m"]
