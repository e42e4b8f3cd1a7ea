"""Faults to inject. None of them harms a volume, so whatever is lost was lost by Pilotage."""

import asyncio

from pilotage.kube import kinds
from tests.sim.kubernetes.client import AFTER, BEFORE, REFUSED, UNANSWERED

WRITE_FAULTS = (BEFORE, AFTER, REFUSED, UNANSWERED)


def at_write(world, number, mishap):
    """Inject a fault at one write of the operator's, counted from now."""
    target = world.writes + number
    world.mishap = lambda write: mishap if write == target else None


def at_every_write(world, mishap):
    """Inject a fault at every write of the operator's. One that is stopped gets through at its second try."""
    world.mishap = lambda write: mishap if mishap in (AFTER, UNANSWERED) or write % 2 else None
    world.downtimes = (0.1, 0.1, 1.0)


def at_random_writes(world, chance=0.1):
    world.mishap = lambda _: world.random.choice(WRITE_FAULTS) if world.random.random() < chance else None


def slow(world, lag=3.0, latency=0.1, lateness=3.0):
    """Set the longest delays of watches, of requests and of the pilots' writes."""
    world.lag, world.latency, world.lateness = lag, latency, lateness


def mute(world, seconds):
    """Make the pilots' reports hang for a while. They still get their orders."""
    world.tell(f"fault: no reports for {seconds} s")
    world.muted_until = world.now + seconds


def delete_pod(world, name):
    _disturb(world, f"the pod {name} is deleted")
    world.api.delete(kinds.POD, name, by="fault")


def kill_pilot(world, name):
    """Kill a pilot, and its server with it. The kubelet starts the container again."""
    _disturb(world, f"the pilot of {name} is killed")
    world.kubelets.kill(world.api.get(kinds.POD, name)["metadata"]["uid"])


def crash_node(world, name):
    """Crash the node of this pod, and return its name. It stays down until `boot_node`."""
    node = world.api.get(kinds.POD, name)["spec"]["nodeName"]
    _disturb(world, f"{node}, with {name}, crashes")
    world.kubelets.crash(node)
    return node


def boot_node(world, node):
    _disturb(world, f"{node} boots")
    world.kubelets.boot(node)


def strike(world):
    """Inject one random fault that ends by itself."""
    choose = world.random.choice
    placed = [name for name, pod in world.api.objects[kinds.POD].items() if "nodeName" in pod["spec"]]
    fault = choose((delete_pod, kill_pilot, _reboot, mute))
    if fault is mute:
        mute(world, choose((3, 10, 30)))
    elif placed:
        fault(world, choose(placed))


async def storm(world, edits, longest):
    """Make random edits and inject random faults, up to `longest` seconds apart. Then end the faults."""
    choose = world.random.choice
    if choose((True, False)):
        slow(world)
    if choose((True, False)):
        at_random_writes(world)
    moves = (*edits, *[strike] * choose((0, 4, 10)))
    for _ in range(choose((2, 4, 8))):
        choose(moves)(world)
        await asyncio.sleep(world.random.uniform(0, choose((2, 10, longest))))
    calm(world)


def at_each_write_in_turn(new_world, scenario, mishap):
    """Run a scenario once for each write after the cluster's creation, with the fault at that write."""
    undisturbed = new_world().play(scenario)
    for write in range(undisturbed.founding, undisturbed.writes):
        at_write(world := new_world(), write, mishap)
        assert any(mishap in line for line in world.play(scenario).story)


def calm(world):
    """End every fault, and boot the nodes that are down."""
    world.mishap, world.muted_until = lambda write: None, 0.0
    slow(world, 0.05, 0.0, 0.0)
    for node in list(world.kubelets.dead):
        boot_node(world, node)


def _reboot(world, name):
    node, pause = crash_node(world, name), world.random.choice((2, 20, 90))

    def boot_if_down():
        if node in world.kubelets.dead:
            boot_node(world, node)

    asyncio.get_running_loop().call_later(pause, boot_if_down)


def _disturb(world, text):
    world.tell(f"fault: {text}")
    world.disturbed = world.now
