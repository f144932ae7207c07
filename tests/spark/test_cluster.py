"""The job as users start it, on a cluster of two executor processes."""

import contextlib
import json
import os
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import s3fs
from conftest import FIXTURES, JOB, LOOPBACK, PROFWELD, flat_merge, wait_until
from object_store import LIMITED_KEY, PRIVATE_PREFIX
from profweld_spark import JobError, storage
from profweld_spark.cluster import Allowance
from profweld_spark.command import main
from profweld_spark.task import Task

RAW = [FIXTURES / "instr" / mode / f"{run}.profraw" for mode in ("ir", "vtables") for run in (1, 2)]


@contextlib.contextmanager
def submitted(directory, *words, master="local-cluster[2,1,512]", spark_options=()):
    spark_submit = Path(os.environ["SPARK_HOME"]) / "bin/spark-submit"
    command = [spark_submit, "--master", master, *spark_options, JOB, *words]
    with (directory / "log").open("wb") as log, subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as job:
        try:
            yield job
        finally:
            if job.poll() is None:
                kill_with_children(psutil.Process(job.pid))
            print((directory / "log").read_text(errors="replace")[-20_000:])


def kill_with_children(process):
    for victim in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()


def executors_of(job):
    # The JVM never reaps the helper that Spark's launch script started.
    children = [child for child in psutil.Process(job.pid).children() if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in children if any("CoarseGrainedExecutorBackend" in word for word in child.cmdline())]


def listening_addresses(job):
    driver = psutil.Process(job.pid)
    sockets = [end for process in [driver, *driver.children(recursive=True)] for end in connections(process)]
    return {end.laddr.ip for end in sockets if end.status == psutil.CONN_LISTEN}


def connections(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.net_connections()
    return []


def test_the_job_survives_an_executor_that_is_killed_after_publishing(tmp_path):
    for index in range(12):
        (tmp_path / f"{index:02}.profraw").write_bytes(RAW[index % len(RAW)].read_bytes())
    inputs = sorted(tmp_path.glob("*.profraw"))
    # The first two merges stop between publishing their result and telling Spark, one on each executor.
    stalling = tmp_path / "stalling"
    stalling.write_text(f"""#!/bin/sh
        {shlex.quote(str(PROFWELD))} "$@" || exit
        grep -qs -e --print-levels "${{2#@}}" && exit
        cd {shlex.quote(str(tmp_path))}
        touch ran-$$
        until [ -e go ]; do sleep 0.1; done
    """)
    stalling.chmod(0o755)
    tree = ["--leaf-inputs=3", "--fan-in=2", "--report=report.json"]
    with submitted(tmp_path, "--profweld", "./stalling", "-o", "out", *tree, *inputs, "--", "-sparse") as job:
        wait_until(lambda: len(list(tmp_path.glob("ran-*"))) == 2 or job.poll() is not None, "two running tasks")
        assert job.poll() is None
        executors = executors_of(job)
        assert len(executors) == 2
        assert listening_addresses(job) == {LOOPBACK}
        kill_with_children(executors[0])
        (tmp_path / "go").touch()
        assert job.wait(timeout=180) == 0

    assert len(list(tmp_path.glob("ran-*"))) == 4 + 2 + 1 + 1, "the leaves, the branches, the root and one retry"
    assert (tmp_path / "out").read_bytes() == flat_merge("-sparse", *inputs)
    assert json.loads((tmp_path / "report.json").read_text())["inputs"]["merged"] == len(inputs)
    assert not list(tmp_path.glob(".profweld-*"))


def test_everything_can_live_in_an_object_store(tmp_path, object_store):
    objects = {
        "in/a b,c.profraw": RAW[0].read_bytes(),
        "in/deep/[1]*::x.profraw": RAW[1].read_bytes(),
        "in/deep/cut.profraw": RAW[1].read_bytes()[:200],
        "in/z.profraw": RAW[2].read_bytes(),
        "inner/not-an-input": b"\xff",
        "heavy.profraw": RAW[3].read_bytes(),
        "list": b"3,s3://fleet/heavy.profraw\n",
        "names": b"main start\n",
    }
    for key, content in {**objects, "in/out.profdata": b"an earlier output"}.items():
        object_store.pipe_file(f"fleet/{key}", content)
    job_words = ["--profweld", PROFWELD.name, "-o", "s3://fleet/in/out.profdata", "--leaf-inputs=2", "--fan-in=2"]
    job_words.append("--work-dir=s3://fleet/work[1]")
    flags = ["-f", "s3://fleet/list", "-r", "s3://fleet/names", "--max-rejected=1", "--report=s3://fleet/report.json"]
    with submitted(tmp_path, *job_words, "s3://fleet/in/", "--", *flags, spark_options=["--files", PROFWELD]) as job:
        assert job.wait(timeout=180) == 0

    (tmp_path / "names").write_bytes(objects["names"])
    expected = flat_merge(*RAW[:3], f"--weighted-input=3,{RAW[3]}", "-r", tmp_path / "names")
    assert object_store.cat_file("fleet/in/out.profdata") == expected
    report = json.loads(object_store.cat_file("fleet/report.json"))
    assert [entry["path"] for entry in report["rejected"]] == ["s3://fleet/in/deep/cut.profraw"]
    assert report["output"]["path"] == "s3://fleet/in/out.profdata"
    left = {key.removeprefix("fleet/") for key in object_store.find("fleet")}
    assert left == {*objects, "in/out.profdata", "report.json"}


def test_a_role_that_has_rights_on_one_prefix_alone_is_enough(object_store):
    object_store.pipe_file(f"fleet/{PRIVATE_PREFIX}in/run", RAW[0].read_bytes())
    top = f"s3://fleet/{PRIVATE_PREFIX}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "_open_store", lambda _: s3fs.S3FileSystem(key=LIMITED_KEY, secret="any"))
        with pytest.raises(JobError):
            storage.find("s3://fleet/elsewhere", ours=[])
        with storage.temporary_directory(f"{top}work[1]") as work:
            storage.write(f"{work}/result", b"1")
            assert f"{work}/result" in storage.files_in(work)
        assert storage.find(f"{top}in", ours=[]) == [storage.File(f"{top}in/run", RAW[0].stat().st_size)]
    assert object_store.find("fleet") == [f"fleet/{PRIVATE_PREFIX}in/run"]


def test_a_killed_attempt_leaves_neither_its_merge_nor_its_files(tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        f"#!/bin/sh\nsleep 600 &\necho $! >{tmp_path}/pid.new\nmv {tmp_path}/pid.new {tmp_path}/pid\nwait\n"
    )
    wrapper.chmod(0o755)
    (tmp_path / "local").mkdir()
    task = Task(str(wrapper), Allowance(1, None), [], [], str(tmp_path / "out"), stem=str(tmp_path / "stem"))
    attempt = [sys.executable, "-c", "import pickle, sys; pickle.load(sys.stdin.buffer).run()"]
    environment = {**os.environ, "SPARK_LOCAL_DIRS": str(tmp_path / "local")}
    with subprocess.Popen(attempt, stdin=subprocess.PIPE, cwd=JOB.parent, env=environment) as worker:
        pickle.dump(task, worker.stdin)
        worker.stdin.close()
        wait_until((tmp_path / "pid").exists, "the merge")
        merge = psutil.Process(int((tmp_path / "pid").read_text()))
        worker.kill()
    wait_until(lambda: has_ended(merge), "the end of the merge")
    wait_until(lambda: not any((tmp_path / "local").iterdir()), "the removal of its files")


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_empty_inputs_replace_no_counts_in_an_object_store(tmp_path, object_store):
    (tmp_path / "killed.profraw").touch()
    object_store.pipe_file("fleet/out", flat_merge(RAW[0]))
    with submitted(
        tmp_path, "--profweld", PROFWELD, "-o", "s3://fleet/out", "killed.profraw", master="local[1]"
    ) as job:
        assert job.wait(timeout=180) == 1
    assert object_store.cat_file("fleet/out") == flat_merge(RAW[0])
    assert "is not replaced" in (tmp_path / "log").read_text()


def test_a_mistyped_url_is_an_error_and_makes_no_bucket(tmp_path, object_store, capsys):
    for source, output, named in [
        ("s3://fleet/nowhere", tmp_path / "out", "s3://fleet/nowhere"),
        (RAW[0], "s3://flet/out", "s3://flet"),
    ]:
        assert main(["--profweld", str(PROFWELD), "-o", str(output), str(source)]) == 1
        assert capsys.readouterr().err == f"error: {named}: No such file or directory\n"
    assert object_store.ls("") == ["fleet"]


def test_an_empty_object_that_marks_a_folder_is_no_input(object_store):
    keys = {"in": b"", "in/": b"", "in/a": b"1", "in/deep": b"", "in/deep/empty": b"", "inner": b"2", "lone": b""}
    keys |= {"in/deep_$folder$": b"", "in/unused_$folder$": b""}
    for key, content in keys.items():
        object_store.call_s3("put_object", Bucket="fleet", Key=key, Body=content)
    for name, expected in [("in", ["in/a", "in/deep/empty"]), ("in/deep/", ["in/deep/empty"]), ("lone", ["lone"])]:
        found = storage.find(storage.locate(f"s3://fleet/{name}"), ours=[])
        assert [file.location for file in found] == [f"s3://fleet/{key}" for key in expected]
