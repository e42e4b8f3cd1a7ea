"""Noticing that a cluster's primary has moved, while a command writes to it."""

import asyncio
import contextlib

from pilotage.cli import clusters
from pilotage.kube.client import ApiError, Kube

WATCH_EVERY = 2.0


async def wait(kube: Kube, cluster: clusters.FoundCluster, pod: str) -> str:
    """Return a message once another member is the primary.

    A pod that is cut off or frozen would never end the command by itself.
    """
    while True:
        await asyncio.sleep(WATCH_EVERY)
        with contextlib.suppress(ApiError):
            primary, _ = await cluster.engine.client.primary(kube, cluster.namespace, cluster.name)
            if primary and primary != pod:
                await asyncio.sleep(WATCH_EVERY)  # Let the program in the pod report first: it knows more.
                return f"The primary moved from {pod} to {primary}."
