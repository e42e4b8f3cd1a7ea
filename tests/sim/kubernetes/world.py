"""One run: a Kubernetes, the operator, and one cluster, with what a scenario can do to it."""

import asyncio
import contextlib
import json
import logging
import random
from datetime import UTC, datetime
from unittest.mock import patch

from pilotage.api import operation, times
from pilotage.api.backup import BACKUP, STORE
from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.cluster.status import operation_history
from pilotage.kube import kinds
from tests.kube.store import Store, plain
from tests.sim.kubernetes import operator
from tests.sim.kubernetes.clock import VirtualLoop
from tests.sim.kubernetes.controllers import Controllers
from tests.sim.kubernetes.kubelets import Kubelets

TICK = 0.25
NAME = "db"
PATIENCE = 900.0
QUIET = 5.0


class Violation(AssertionError):
    """An invariant is broken."""


class Stuck(Violation):
    """What a scenario waits for has not happened in time."""


class World:
    """A simulated Kubernetes with the real operator and one cluster. See the package for what a subclass gives."""

    engine = None
    bystanders = ()  # The classes of other engines that the operator has.
    zones = ("",) * 5  # One node for each.
    patience = PATIENCE
    probe_lag = 0.0  # Until a container that is ready is marked so.

    def __init__(self, seed=0):
        self.seed, self.random, self._loop = seed, random.Random(seed), VirtualLoop()
        self.kind, self.api = self.engine.definition.kind, Store(timestamp=self.timestamp)
        self.story, self.events = [], []  # Lines to read, and the reasons of the operator's Events.
        self.volumes = {}  # By the UID of their claims.
        self.missing_images = set()
        self.backup = None  # The manifest that a restore finds, in any store.
        self.copied = False  # A backup, or a restore, may end.
        # The most that a watch, a request and a pilot's write are delayed.
        self.lag, self.latency, self.lateness, self.muted_until = 0.05, 0.0, 0.0, 0.0
        self.writes, self.last_write = 0, 0.0  # The operator's.
        self.mishap = lambda write: None
        self.downtimes = (0.1, 1.0, 8.0)
        self.disturbed = 0.0  # When a fault last took a server down.
        self._begun, self._failure = self.now, self._loop.create_future()
        self.api.observers.append(self._record_event)
        self.operator, self.controllers = operator.Operator(self), Controllers(self)
        self.kubelets = Kubelets(self, self.zones)

    async def pilot(self, context):
        raise NotImplementedError

    def tick(self):
        pass

    def check(self):
        pass

    def unsettled(self):
        return ""

    def patches(self):
        return []

    def play(self, scenario):
        """Run a scenario to its end, and return self. An error gets the seed and the last lines of the trace."""
        with contextlib.ExitStack() as stack:
            for patcher in (
                patch("time.monotonic", self._loop.time),
                *operator.patches(self),
                *self.patches(),
            ):
                stack.enter_context(patcher)
            logging.disable(logging.WARNING)
            stack.callback(logging.disable, logging.NOTSET)
            try:
                stack.enter_context(asyncio.Runner(loop_factory=lambda: self._loop)).run(self._play(scenario))
            except Exception as error:
                error.add_note("\n".join([f"Seed {self.seed}:", *self.story[-60:]]))
                raise
        return self

    @classmethod
    def played(cls, scenario):
        """Turn a scenario into a test function."""

        def test():
            cls().play(scenario)

        return test

    async def _play(self, scenario):
        self.spawn(self._tick_forever())
        self.operator.start()
        self.spawn(scenario(self)).add_done_callback(lambda _: self.fail(None))
        if error := await self._failure:
            raise error

    async def _tick_forever(self):
        while True:
            await asyncio.sleep(TICK)
            for step in (self.controllers.tick, self.kubelets.tick, self.tick):
                step()
                self.check()

    def spawn(self, coroutine):
        """Start a task. Whatever it raises ends the run."""

        def fail_on_error(task):
            if not task.cancelled() and task.exception():
                self.fail(task.exception())

        task = self._loop.create_task(coroutine)
        task.add_done_callback(fail_on_error)
        return task

    def fail(self, error):
        """End the run with this error, or with None as a success. Only the first call counts."""
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if not self._failure.done():
            self._failure.set_result(error)

    def verify(self):
        """Run `check` and end the run on a violation, where a raised error would be swallowed."""
        try:
            self.check()
        except Violation as violation:
            self.fail(violation)

    @property
    def over(self):
        return self._failure.done()

    @property
    def now(self):
        return self._loop.time()

    def moment(self):
        return datetime.fromtimestamp(self.now, UTC)

    def timestamp(self):
        return times.text(self.moment())

    def soon(self):
        """Return whether a step that is due happens in this tick."""
        return self.random.random() < 0.6

    def delay(self, most):
        """Return a random delay of up to `most` seconds, usually a short one."""
        return most * self.random.random() ** 3 if most else 0.0

    def tell(self, text):
        """Add a line to the trace that a failure shows."""
        if not self._failure.done():
            self.story.append(f"{self.now - self._begun:7.2f} {text}")

    def _record_event(self, kind, event, body, by):
        if kind == kinds.EVENT:
            self.events.append(body["reason"])
            self.tell(f"{body['reason']}: {body['message']}")

    @property
    def resource(self):
        return self.api.get(self.kind, NAME)

    @property
    def why(self):
        """The cluster's Healthy condition, or Unknown until that is about the present spec."""
        resource = self.resource
        found = (
            condition
            for condition in resource.get("status", {}).get("conditions", ())
            if condition["type"] == "Healthy"
        )
        current = (
            condition
            for condition in found
            if condition["observedGeneration"] == resource["metadata"]["generation"]
        )
        return next(current, {"status": "Unknown", "reason": "", "message": ""})

    def put(self, kind, name, **fields):
        return self.api.create(kind, {"metadata": {"name": name}, **plain(fields)})

    async def create(self, spec):
        self.put(self.kind, NAME, spec=spec)
        await self.settle()

    def edit(self, **changes):
        """Apply a merge patch to the cluster's spec."""
        self.tell(f"edit {changes}")
        self.api.patch(self.kind, NAME, {"spec": plain(changes)})

    def open_store(self, name="vault", **spec):
        self.put(STORE, name, spec=spec or {"url": f"s3://{name}"})

    def back_up(self, name, **spec):
        """Create a DatabaseBackup, and return a function that gives its status."""
        self.put(BACKUP, name, spec={"cluster": self.reference, "store": "vault"} | spec)
        return lambda: self.api.get(BACKUP, name).get("status", {})

    @property
    def reference(self):
        return {"kind": self.kind.name, "name": NAME}

    @property
    def disks(self):
        return [volume.data for volume in self.volumes.values() if volume.data]

    def lose_volume(self, name):
        self.tell(f"fault: {name} loses its volume")
        self.disturbed = self.now
        self.api.delete(kinds.CLAIM, CLAIM_PREFIX + name, by="fault")
        if found := self.api.get(kinds.POD, name):
            self.kubelets.kill(found["metadata"]["uid"])
            self.api.delete(kinds.POD, name, now=True, by="fault")

    def operate(self, **verb):
        """Create a DatabaseOperation, and return a function that gives its status."""
        self.tell(f"operation {verb}")
        spec = {"cluster": self.reference, **verb}
        made = self.api.create(operation.KIND, {"metadata": {"generateName": "op-"}, "spec": spec})
        return lambda: self.api.get(operation.KIND, made["metadata"]["name"]).get("status", {})

    async def until(self, holds, patience=None):
        """Wait until `holds()` is true. Raises Stuck after `patience` seconds."""
        deadline = self.now + (patience or self.patience)
        while not holds():
            if self.now > deadline:
                idle = self.now - self.last_write
                raise Stuck(
                    f"{self.why['reason']}: {self.why['message']} ({self._why_unsettled()}; idle {idle:.0f} s)"
                )
            await asyncio.sleep(TICK)

    async def waits(self, *reasons):
        """Wait until the operator has come to rest with one of these reasons, and return its message."""
        await self.until(lambda: self.why["reason"] in reasons and self.now > self.last_write + QUIET)
        return self.why["message"]

    async def settle(self):
        """Wait until the cluster is Healthy with nothing left behind, and check that a new operator writes
        nothing.
        """
        begun = self.now
        await self.until(
            lambda: not self._why_unsettled() and self.now > max(begun, self.last_write) + self._quiet
        )
        writes = self.writes
        self.operator.start()
        await asyncio.sleep(self._quiet)
        if self.writes != writes:
            raise Violation("the operator writes to a cluster that has settled")

    @property
    def _quiet(self):
        return QUIET + 2 * (self.lag + self.lateness)

    def _why_unsettled(self):
        phases = (op.get("status", {}).get("phase") for op in self.api.all(operation.KIND))
        if any(phase not in ("Succeeded", "Failed") for phase in phases):
            return "an operation is unfinished"
        histories = (
            body.get("data", {}).get(operation_history.KEY) for body in self.api.all(kinds.CONFIG_MAP)
        )
        entries = (entry for text in histories if text for entry in json.loads(text)["operations"])
        if any("outcome" not in entry and entry["uid"] not in self.api.removed for entry in entries):
            return "the end of an operation is not on record"
        return "not Healthy" if self.why["status"] != "True" else self.unsettled()
