"""Real PostgreSQL and Ray servers on loopback, for as long as a test needs them."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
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

        def control(*arguments):
            command = [found, "-s", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control("initdb", "-o", "-U tahi -A trust -E UTF8 --no-locale --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder} -h 127.0.0.1")
        try:
            yield f"postgresql://tahi@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")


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
