"""A real Ray cluster of several nodes, all on this machine's loopback."""

import os
import secrets
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

ROOT = Path(__file__).parents[3]
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps Ray from looking for this machine's address.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # Or it kills actors when others fill the memory.
    "RAY_AUTH_TOKEN": secrets.token_hex(),  # Or Ray would leave one in the home folder.
    "PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}{ROOT}",
}
NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 * 2**20}
QUICK_TO_NOTICE = {
    "health_check_period_ms": 300,
    "health_check_failure_threshold": 3,
    "enable_worker_prestart": False,
}


@contextmanager
def head(**resources):
    # With a folder of its own, it does not become what "auto" means on this machine.
    with (
        TemporaryDirectory(dir="/tmp") as folder,
        mock.patch.dict(os.environ, PRIVATE | {"RAY_TMPDIR": folder}),
    ):
        from ray.cluster_utils import Cluster

        cluster = Cluster(shutdown_at_exit=False)
        try:
            # With the dashboard and statistics off, Ray still starts their process, which asks
            # the clouds' metadata addresses where it is running.
            with mock.patch("ray._private.node.Node.start_api_server"):
                cluster.add_node(
                    include_dashboard=False,
                    no_monitor=True,
                    _system_config=QUICK_TO_NOTICE,
                    **NODE,
                    **resources,
                )
            yield cluster
        finally:
            cluster.shutdown()
