"""Real PostgreSQL and Ray servers on loopback, for as long as a test needs them."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def postgresql():
    """The URL of a new server. Without PostgreSQL the test is skipped, except where TAHI_CI is set."""
    found = shutil.which("pg_ctl") or next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))), None)
    if not found:
        (pytest.fail if os.environ.get("TAHI_CI") else pytest.skip)("PostgreSQL is not installed.")
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        create = [found, "-s", "-D", f"{folder}/data", "initdb", "-o", "-U tahi -A trust -E UTF8 --no-locale --no-sync"]
        subprocess.run(create, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        programs, where = Path(found).resolve().parent, ["-p", str(port), "-h", "127.0.0.1"]
        command = [programs / "postgres", "-D", f"{folder}/data", "-k", folder, *where]
        server = subprocess.Popen(command, user=user, cwd=folder, stderr=subprocess.DEVNULL)  # a child, not a daemon
        try:
            while subprocess.run([programs / "pg_isready", "-q", *where], check=False).returncode:
                assert server.poll() is None, "PostgreSQL did not start."
                time.sleep(0.1)
            yield f"postgresql://tahi@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait()


@contextmanager
def ray_cluster(home, workers=2):
    """The address of a head node without cores, and `workers` nodes with one each."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # which keeps every node on loopback
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    import ray
    from ray.cluster_utils import Cluster

    node = {"object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1", "num_gpus": 0}
    # Without this file a head node asks cloud metadata addresses where it runs, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node})
    try:
        for _ in range(workers):
            cluster.add_node(num_cpus=1, **node)
        yield cluster.address
    finally:
        ray.shutdown()
        cluster.shutdown()
