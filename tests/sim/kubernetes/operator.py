"""The real operator, started again whenever it crashes."""

import asyncio
import functools
from unittest.mock import patch

from pilotage.backup.controller.plan import plan_backups
from pilotage.cluster import controller
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.security import pki
from pilotage.controller import clock
from pilotage.kube.client import ApiError
from pilotage.operator import run
from tests.sim.kubernetes.client import OPERATOR, Client, Crash

_real_serves, _due, _verdicts = pki.serves, functools.cache(pki.due), {}


def _serves(pair, issuer, names, now, life):
    """Checking a certificate would take a good part of each pass. Its verdict changes only when it falls due."""
    if (
        key := (pair, issuer, *names, life, pair.certificate and now < _due(pair.certificate))
    ) not in _verdicts:
        _verdicts[key] = _real_serves(pair, issuer, names, now, life)
    return _verdicts[key]


def patches(world):
    class ClusterReconciler(controller.ClusterReconciler):
        async def run(self):
            """The loop would swallow a bug, and try again."""
            try:
                return await super().run()
            except Exception as error:
                if not isinstance(error, ApiError) or error.code not in (0, 404, 409):
                    world.fail(error)
                raise

    return [
        patch.object(run, "ClusterReconciler", ClusterReconciler),
        patch.object(run, "WORKERS", 1),
        patch.object(clock, "now", world.moment),
        patch.multiple(pki, serves=_serves, due=_due),
    ]


class Operator:
    def __init__(self, world):
        self._world, self._task = world, None

    def start(self):
        """With new caches, and in place of the one that runs."""
        self.stop()
        self._task = self._world.spawn(self._run())

    def stop(self):
        if self._task:
            self._task.cancel()
        self._task = None

    async def _run(self):
        world = self._world
        # A crash hides a cancellation that comes in the same moment.
        while self._task is asyncio.current_task() and not world.over:
            try:
                engines = [each() for each in (type(world.engine), *world.bystanders)]
                await run.operate(Client(world, OPERATOR), engines, Platform("pilotage"), (), plan_backups)
            except* Crash:
                await asyncio.sleep(world.random.choice(world.downtimes))
