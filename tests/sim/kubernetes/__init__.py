"""A deterministic Kubernetes on a virtual clock, in which the real operator runs with its own caches.

An engine subclasses `world.World`, and gives it:

    engine          the operator's engine
    pilot(context)   a coroutine for the life of one container. `context.PilotContext` stands in for a pilot's own,
                    and adds the image and the volume. Return once `context.leaving_since` is set and the
                    server has stopped. It is cancelled when the container is killed.
    tick()          move the simulated servers on by `TICK` seconds
    check()         raise `Violation` if an invariant is broken; called after every tick and every write
    unsettled()     what is left to do, or left behind, that the resource's status does not show
    patches()       whatever else must be replaced for the length of a run

A scenario is a coroutine that takes the world, and `MyWorld(seed).play(scenario)` runs it:

    async def shrink(world):
        await world.create({"version": "1.0.0", "nodePools": [...]})   # Returns once it has settled.
        world.edit(nodePools=[...])
        await world.settle()

`faults` has what can go wrong: crashes at the operator's writes, lag, and the deaths of pods and nodes.
A failure carries the last lines of `world.story`. `time.monotonic` follows the virtual clock.
"""
