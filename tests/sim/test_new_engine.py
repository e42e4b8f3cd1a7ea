"""The engine of docs/adding-an-engine.md, as it is printed there."""

import asyncio
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from pilotage.install import crds
from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER
from tests.sim.kubernetes.pooled import PooledWorld, Process
from tests.sim.kubernetes.world import Violation

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/adding-an-engine.md").read_text()
memo = sys.modules["memo"] = ModuleType("memo")
exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), vars(memo))


class Memod(Process):
    """In the place of a pilot's children, and of the one that it starts."""

    def __init__(self, context):
        self._context, self.arguments, self.status = context, None, None

    def start(self, argv, say, env):
        self.arguments, self.status = argv[1:], None
        asyncio.get_running_loop().call_later(2, self._come_up, say)
        return self

    def _come_up(self, say):
        if "--bad=1" in self.arguments:
            say("error: no option --bad")
            self.end(1)
        elif self.status is None:
            say(f"ready {self._context.image.rpartition(':')[2]}")

    def end(self, status):
        self.status = status


class MemoWorld(PooledWorld):
    engine, version = memo.Memo(), "1.0"
    least = 0  # Members that must serve.

    async def pilot(self, context):
        context.children = Memod(context)
        await memo.Pilot(context).run()

    @property
    def serving(self):
        return [
            container.context for container in self.kubelets.containers.values() if container.context.ready
        ]

    def check(self):
        if len(self.serving) < self.least:
            raise Violation("two members are down at once")


@pytest.mark.parametrize("mishap", [None, AFTER])
def test_it_is_created_rolled_mended_and_shrunk(mishap):
    async def story(world):
        if mishap:
            faults.at_every_write(world, mishap)
        world.declare({"name": "a", "replicas": 2}, {"name": "b", "replicas": 1, "config": {"size": 2}})
        await world.settle()
        assert (world.resource["status"]["readyReplicas"], world.resource["status"]["version"]) == (
            3,
            "1.0.3",
        )
        world.least = 2
        world.edit(config={"bad": 1})
        assert "no option --bad" in await world.waits("StartFailed")
        world.edit(config={"bad": None, "size": 1}, version="1.1.0")
        await world.settle()
        running = {
            context.environment.pod[-3:]: (context.children.arguments, context.image)
            for context in world.serving
        }
        sizes = {"a-0": 1, "a-1": 1, "b-0": 2}
        assert running == {name: ([f"--size={n}"], "example/memo:1.1.0") for name, n in sizes.items()}
        world.least = 1
        world.edit(nodePools=[{"name": "a", "replicas": 1}])
        await world.settle()
        assert [[*world.api.objects[kind]] for kind in (kinds.STATEFUL_SET, kinds.CLAIM)] == [
            ["db-memo-a"],
            ["data-db-memo-a-0"],
        ]

    MemoWorld().play(story)


def test_it_has_a_crd():
    assert "nodePools" in crds.schema(memo.DEFINITION)["properties"]["spec"]["required"]
