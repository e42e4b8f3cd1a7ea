import asyncio
import os
import signal
from pathlib import Path

import pytest

from pilotage.pilot.children import Children
from tests.kube.fakes import until


@pytest.fixture
async def family():
    exits = []
    yield Children(lambda: exits.append(1)), exits
    asyncio.get_running_loop().remove_signal_handler(signal.SIGCHLD)


async def test_output_is_relayed_whole_and_the_status_kept(family, capfd):
    (children, exits), lines = family, []
    child = children.start(
        ["sh", "-c", r"printf o; printf 'ne\n'; printf '\377\n' >&2; exit 3"], lines.append
    )
    assert await asyncio.wait_for(child.wait(), 20) == 3
    assert (lines, exits) == (["one", "\ufffd"], [1])
    assert "one\n" in capfd.readouterr().err


async def test_a_process_that_it_did_not_start_is_reaped_in_silence(family):
    orphan = os.posix_spawnp("true", ["true"], os.environ)
    await until(lambda: not Path(f"/proc/{orphan}").exists())
    assert family[1] == []


async def test_a_child_has_its_own_session_and_killing_it_twice_is_harmless(family):
    lines = []
    child = family[0].start(["sh", "-c", "echo $$; exec sleep 60"], lines.append)
    await until(lambda: lines)
    session = os.getsid(int(lines[0]))
    await child.kill()
    await child.kill()
    assert (session, child.status) == (int(lines[0]), -signal.SIGKILL)
