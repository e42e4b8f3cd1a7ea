"""Runs the programs that come with the server, such as its plugin installer."""

from collections.abc import Mapping, Sequence

from pilotage.pilot.children import Children


async def run(children: Children, argv: Sequence[str], env: Mapping[str, str]) -> str:
    """Run a program to its end, and return why it failed, or ""."""
    lines: list[str] = []
    child = children.start(argv, lines.append, env)
    try:
        status = await child.wait()
    finally:
        await child.kill()
    complaints = (line[:300] for line in lines if "ERROR" in line or "Exception" in line)
    return next(complaints, f"status {status}") if status else ""
