"""A member's state in words, and figures that do not change with every write."""

from pilotage.engines.cassandra.launch import Hold
from pilotage.engines.cassandra.pilot.server import Facts

UP = Hold("Normal", "It is a normal node of the ring.")
_MODES = {
    "STARTING": Hold("Starting", "The server is starting."),
    "JOINING": Hold("Joining", "It is joining the ring."),
    "LEAVING": Hold("Leaving", "It is handing its data over."),
    "MOVING": Hold("Moving", "It is moving to another token."),
    "DRAINING": Hold("Draining", "It is flushing its tables to shut down."),
    "DRAINED": Hold("Drained", "It was drained by hand: delete its pod to start it again."),
    "DECOMMISSION_FAILED": Hold("Leaving", "It failed to hand its data over."),
}


def of_server(facts: Facts, serve: bool, up: bool) -> Hold:
    """`up` says that this run has been normal before."""
    mode = facts.sight.mode
    if not mode:
        return Hold("Unresponsive", "The server does not answer.") if up else _MODES["STARTING"]
    if mode != "NORMAL":
        return _MODES.get(mode, Hold("NotNormal", f"The server's mode is {mode}."))
    if not facts.gossips:
        return Hold(
            "GossipStopped", "The server has stopped gossiping, as it does when its disk fails: see its log."
        )
    if facts.serves != serve:
        return Hold(
            "PortPending", f"Waiting for the server to {'open' if serve else 'close'} its port for clients."
        )
    return UP


def steady(last: int, now: int) -> int:
    """The last figure, until the true one is a tenth away from it."""
    return last if abs(now - last) <= last // 10 else now
