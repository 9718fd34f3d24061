"""Joins a Ray cluster, or starts one that talks to nothing beyond this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import ray

from dataset_builder.errors import FairStressError

# Despite its name, the second keeps Ray on loopback on every system.
_PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_OBJECT_STORE_BYTES = 256 * 2**20


@contextmanager
def ray_cluster(workers: int, address: str | None = None) -> Iterator[None]:
    """A cluster that the caller has already joined is used as it is, and left running."""
    if ray.is_initialized():
        yield
        return
    try:
        _start(workers, address)
        yield
    finally:
        ray.shutdown()


def _start(workers: int, address: str | None) -> None:
    try:
        if address:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        else:
            _start_private(workers)
    except Exception as error:  # Ray raises a bare one when a busy machine makes it time out.
        cause = f"The Ray cluster at {address} can't be joined" if address else "Ray did not start"
        raise FairStressError(f"{cause}: {error}") from error


def _start_private(workers: int) -> None:
    with (
        patch.dict(os.environ, _PRIVATE),
        # Read from the environment when Ray was imported, which is too early for the above.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Ray starts this server even with the dashboard and usage statistics off, and it then asks
        # the clouds' metadata addresses which cloud it is in. Ray has no setting against that.
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init(
            "local",
            num_cpus=max(workers, os.cpu_count() or 1),
            # A TPU, once found, is looked up at a metadata address too.
            resources={"TPU": 0},
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
