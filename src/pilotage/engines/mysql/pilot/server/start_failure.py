"""Whether the data can be the reason that mysqld does not start. Only then is a clone any help."""

from pathlib import Path

from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.server import mysqld
from pilotage.engines.mysql.protocol.facts import Notes
from pilotage.pilot.problems import KILLED
from pilotage.pilot.run import PilotContext


async def other_cause(
    context: PilotContext, data: Path, notes: Notes, tunable: Settings, status: int | None
) -> str:
    """Return why the data is not at fault, or an empty string if it may be.

    `status` is how the failed start ended.
    """
    if await context.resource.problems.full(str(data)):
        return "The volume is full."
    if status in KILLED:
        return "That is how the kernel ends a process that is out of memory."
    earlier = notes.settings
    if earlier is not None and earlier != tunable and await _starts(context, data, earlier):
        changed = sorted(
            name for name in earlier.keys() | tunable.keys() if earlier.get(name) != tunable.get(name)
        )
        return f"Its data is sound: it starts without the change of {', '.join(changed)}."
    return "It does not start on a fresh clone either, so the data is not the cause." if notes.untried else ""


async def _starts(context: PilotContext, data: Path, tunable: Settings) -> bool:
    server = mysqld.Mysqld(context, data, tunable)
    try:
        (await server.connect()).close()
    except mysqld.Failure:
        return False
    finally:
        await server.child.kill()
    return True
