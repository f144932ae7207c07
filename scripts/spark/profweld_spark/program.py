"""Finding and running the profweld program, and asking it what the driver must know before it can plan."""

import functools
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pyspark import SparkContext, SparkFiles, TaskContext

from . import JobError

_SETTINGS = ("PROFWELD_LLVM_VERSION", "PROFWELD_EXACT")

# Spark ends an attempt with SIGKILL to its Python worker, which can then stop nothing. So a guard waits on a pipe that
# closes with the worker. The merge has a process group of its own, which also holds whatever a wrapper script starts.
_GUARD = """
import contextlib, os, shutil, signal, sys
scratch, executable, *line = sys.argv[1:]
group = os.getpid()
if os.fork():
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execv(executable, line)
if not os.read(0, 4):
    os.setpgid(0, 0)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    shutil.rmtree(scratch, ignore_errors=True)
"""


@dataclass(frozen=True)
class Program:
    """The program as the driver sees it."""

    name: str
    # Needed only if the driver has no copy of the program.
    spark: SparkContext | None = None

    def ask(self, words: Sequence[str], stdin: bytes = b"") -> bytes:
        """What `profweld merge WORDS` prints. It runs on the driver if the program is there, or else on an executor."""
        question = functools.partial(_answer, self.name, words)
        if self.spark and not _search(self.name):
            answer = self.spark.parallelize([stdin], 1).map(question).collect()[0]
        else:
            answer = question(stdin)
        if isinstance(answer, JobError):
            raise answer
        return answer


def find(profweld: str) -> str:
    if (found := _search(profweld)) is None:
        raise JobError(f"{profweld}: no such program on executor {os.uname().nodename}")
    return found


def run(profweld: str, words: Sequence[str], log: BinaryIO, scratch: Path) -> int:
    """The exit status of `profweld WORDS`. If this process is killed, so is that one, and `scratch` is removed."""
    # The driver has turned its own settings into flags, and those of this machine must not make one merge differ.
    environment = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    line = [sys.executable, "-I", "-S", "-c", _GUARD, str(scratch), find(profweld), "profweld", *words]
    reading, writing = os.pipe()
    with open(reading, "rb") as watched, open(writing, "wb") as lifeline:  # noqa: PTH123
        status = subprocess.call(line, env=environment, stdin=watched, stderr=log, start_new_session=True)
        lifeline.write(b"done")
    return status


def _search(profweld: str) -> str | None:
    """A bare name is a program on the PATH or, in a task, a file sent by `spark-submit --files`."""
    sent = [SparkFiles.getRootDirectory()] if TaskContext.get() else []
    return shutil.which(profweld, path=os.pathsep.join([*sent, *os.get_exec_path()]))


def _answer(profweld: str, words: Sequence[str], stdin: bytes) -> bytes | JobError:
    """A failure is returned, since Spark would retry one that is raised, and then wrap it in a traceback."""
    try:
        executable = find(profweld)
    except JobError as error:
        return error
    with tempfile.TemporaryDirectory() as directory:
        line = ["profweld", "merge", *_response_files(words, Path(directory))]
        ended = subprocess.run(line, executable=executable, input=stdin, capture_output=True, check=False)
    if ended.returncode != 0:
        cause = ended.stderr.decode(errors="replace").strip().removeprefix("error: ")
        return JobError(cause or f"profweld ended with status {ended.returncode}")
    return ended.stdout


def _response_files(words: Sequence[str], directory: Path) -> Iterator[str]:
    """There may be more words than a command line holds. Only an empty one cannot stand in a file."""
    for index, (are_empty, run) in enumerate(itertools.groupby(words, key=lambda word: not word)):
        if are_empty:
            yield from run
        else:
            escaped = (re.sub(rb"""[\s"'\\]""", rb"\\\g<0>", os.fsencode(word)) for word in run)
            # The first line feed keeps any word from being taken for a byte-order mark or a line ending.
            (directory / str(index)).write_bytes(b"\n" + b"\n".join(escaped))
            yield f"@{directory}/{index}"
