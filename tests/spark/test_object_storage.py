"""The recipe of docs/object-storage.md, with its own commands, against the local object store."""

import contextlib
import os
import re
import signal
import subprocess

import kubernetes_validate
import yaml
from conftest import CHECKOUT, FIXTURES, PROFWELD, flat_merge, wait_until

PAGE = (CHECKOUT / "docs/object-storage.md").read_text()
RUNS = [FIXTURES / f"instr/ir/{run}.profraw" for run in (1, 2)]


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def resource(kind):
    return next(document for document in yaml.safe_load_all(block("yaml")) if document["kind"] == kind)


def environment():
    """That of the manifest, with the local store in place of the cloud."""
    local = {
        "RCLONE_CONFIG": os.devnull,
        "RCLONE_CONFIG_STORE_PROVIDER": "Other",
        "RCLONE_CONFIG_STORE_ENDPOINT": os.environ["AWS_ENDPOINT_URL"],
        "PATH": f"{PROFWELD.parent}{os.pathsep}{os.environ['PATH']}",
    }
    return {**os.environ, **resource("ConfigMap")["data"], **local}


@contextlib.contextmanager
def pod(volume):
    """Runs the command of each container, with its mounts in `volume` and its pauses shortened."""
    processes = []
    try:
        for container in resource("StatefulSet")["spec"]["template"]["spec"]["containers"]:
            mounts = {mount["mountPath"]: volume / mount["subPath"] for mount in container["volumeMounts"]}
            for folder in mounts.values():
                folder.mkdir(parents=True, exist_ok=True)
            words = [as_local(word, mounts) for word in container["command"]]
            processes.append(subprocess.Popen(words, env=environment(), start_new_session=True))
        yield
        for process in processes:
            process.terminate()
        assert processes[-1].wait(timeout=60) == 0, "the collector ends well when the pod stops"
    finally:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def as_local(word, mounts):
    word = re.sub(r"(?<![\w/])/(spool|data)\b", lambda path: str(mounts[path[0]]), word)
    return re.sub(r"(sleep |--interval=|--publish-every=)\w+", r"\g<1>0.2s", word)


def test_the_manifest_is_valid():
    for document in yaml.safe_load_all(block("yaml")):
        kubernetes_validate.validate(document, "1.33", strict=True)


def test_uploads_count_once_and_the_output_reaches_the_bucket(tmp_path, object_store):
    def upload(profile):
        subprocess.run(["sh", "-c", block("sh")], env={**environment(), "PROFILE": str(profile)}, check=True)

    def wait_for_merge_of(*profiles):
        expected = flat_merge(*profiles)
        output = "fleet/merged/web.profdata"
        wait_until(lambda: object_store.exists(output) and object_store.cat_file(output) == expected, "the output")

    upload(RUNS[0])
    with pod(tmp_path):
        wait_for_merge_of(RUNS[0])
    # The next pod has the same state, and a mirror that must be filled anew.
    (tmp_path / "spool").rename(tmp_path / "lost")
    upload(RUNS[1])
    with pod(tmp_path):
        wait_for_merge_of(*RUNS)
        wait_until(lambda: len(list((tmp_path / "spool/web").iterdir())) == 2, "the whole mirror")
    wait_for_merge_of(*RUNS)
    assert len(object_store.find("fleet/uploads")) == 2
