"""The real operator, started again whenever it crashes."""

import asyncio
import functools
from unittest.mock import patch

from pilotage.cluster import controller
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.security import pki
from pilotage.controller import clock, runner
from pilotage.kube.client import ApiError
from pilotage.operator import run
from tests.sim.kubernetes.client import OPERATOR, Client, Crash

_real_is_current = pki.is_current
_due = functools.cache(pki.due)
_verdicts = {}


def _is_current(pair, issuer, names, now, life):
    """Memoize `pki.is_current`, which is slow. Its verdict changes only when the certificate falls due."""
    key = (pair, issuer, *names, life, pair.certificate and now < _due(pair.certificate))
    if key not in _verdicts:
        _verdicts[key] = _real_is_current(pair, issuer, names, now, life)
    return _verdicts[key]


def patches(world):
    """Return the patches that put the operator on the world's clock, with one worker."""

    class ClusterReconciler(controller.ClusterReconciler):
        async def reconcile(self):
            """Fail the run on an unexpected error, which the runner would only log and retry."""
            try:
                return await super().reconcile()
            except Exception as error:
                if not isinstance(error, ApiError) or error.code not in (0, 404, 409):
                    world.fail(error)
                raise

    return [
        patch.object(run, "ClusterReconciler", ClusterReconciler),
        patch.object(runner, "WORKERS", 1),
        patch.object(clock, "now", world.moment),
        patch.multiple(pki, is_current=_is_current, due=_due),
    ]


class Operator:
    """The operator's process in a world."""

    def __init__(self, world):
        self._world, self._task = world, None

    def start(self):
        """Start a new operator with empty caches, in place of any that runs."""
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
                engines = [engine_class() for engine_class in (type(world.engine), *world.bystanders)]
                await run.operate(Client(world, OPERATOR), engines, Platform("pilotage"), ())
            except* Crash:
                await asyncio.sleep(world.random.choice(world.downtimes))
