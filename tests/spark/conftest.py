"""A Spark cluster and an object store on 127.0.0.1, for the tests of the Spark job.

The command under test is $PROFWELD, or else the debug build of this checkout.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyspark
import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
JOB = CHECKOUT / "scripts/spark/merge.py"
FIXTURES = CHECKOUT / "tests/fixtures"
PROFWELD = Path(os.environ.get("PROFWELD", CHECKOUT / "target/debug/profweld")).absolute()
LOOPBACK = "127.0.0.1"

sys.path.insert(0, str(JOB.parent))


def free_port():
    with socket.create_server((LOOPBACK, 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def listens(port):
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


def flat_merge(*words):
    """What one `profweld merge` writes."""
    return subprocess.run([PROFWELD, "merge", *words], stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(scope="session", autouse=True)
def closed_environment(tmp_path_factory):
    """Keeps every process of the tests on loopback, with static keys and no cloud look-ups."""
    home = tmp_path_factory.mktemp("spark")
    settings = {
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{free_port()}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_CONF_DIR": str(home),
        "SPARK_LOCAL_DIRS": str(home),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_HOSTNAME": LOOPBACK,
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONDONTWRITEBYTECODE": "1",
        # These JVMs live for seconds, and the optimising compiler would take most of them.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true",
    }
    properties = {
        "spark.master": "local[2]",
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.host": LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.master.rest.enabled": "false",
        "spark.executor.memory": "512m",
        **{f"spark.executorEnv.{name}": value for name, value in settings.items() if name.startswith("AWS_")},
    }
    (home / "spark-defaults.conf").write_text("".join(f"{name} {value}\n" for name, value in properties.items()))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_", "PROFWELD_", "PYTHONPATH")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def object_store(closed_environment):
    """An S3-compatible server with one bucket, `fleet`, and a client of it."""
    import s3fs

    endpoint = os.environ["AWS_ENDPOINT_URL"]
    port = int(endpoint.rpartition(":")[2])
    command = [sys.executable, Path(__file__).with_name("object_store.py"), LOOPBACK, str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: listens(port), "the object store")
            key, secret = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
            store = s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=endpoint, use_listings_cache=False)
            store.mkdir("fleet")
            yield store
        finally:
            server.terminate()
