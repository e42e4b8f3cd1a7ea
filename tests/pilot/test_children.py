import asyncio
import os
import signal
import sys
from pathlib import Path

import pytest

from pilotage.pilot.children import Children
from tests.kube.fakes import until


@pytest.fixture
async def children_and_exits():
    exits = []
    yield Children(lambda: exits.append(1)), exits
    asyncio.get_running_loop().remove_signal_handler(signal.SIGCHLD)


async def test_output_is_relayed_whole_and_the_status_kept(children_and_exits, capfd):
    (children, exits), lines = children_and_exits, []
    child = children.start(
        ["sh", "-c", r"printf o; printf 'ne\n'; printf '\377\n' >&2; exit 3"], lines.append
    )
    assert await asyncio.wait_for(child.wait(), 20) == 3
    assert (lines, exits) == (["one", "\ufffd"], [1])
    assert "one\n" in capfd.readouterr().out


async def test_a_process_that_it_did_not_start_is_reaped_in_silence(children_and_exits):
    orphan = os.posix_spawnp("true", ["true"], os.environ)
    await until(lambda: not Path(f"/proc/{orphan}").exists())
    assert children_and_exits[1] == []


async def test_a_child_has_its_own_session_and_killing_it_twice_is_harmless(children_and_exits):
    lines = []
    child = children_and_exits[0].start(["sh", "-c", "echo $$; exec sleep 60"], lines.append)
    await until(lambda: lines)
    session = os.getsid(int(lines[0]))
    await child.kill()
    await child.kill()
    assert (session, child.status) == (int(lines[0]), -signal.SIGKILL)


THREADS = """
import signal, threading, time
end = threading.Event()
threading.Thread(target=end.wait).start()
threading.Thread(target=time.sleep, args=(60,)).start()
signal.signal(signal.SIGUSR1, lambda *_: end.set())
print("up", flush=True)
time.sleep(60)
"""


@pytest.mark.skipif(
    tuple(map(int, os.uname().release.split(".")[:2])) < (6, 9), reason="needs Linux 6.9's pidfds for threads"
)
async def test_a_killed_server_is_seen_dying_but_not_one_whose_thread_just_ends(children_and_exits):
    lines, deaths = [], []
    child = children_and_exits[0].start([sys.executable, "-c", THREADS], lines.append)
    await until(lambda: lines)
    child.watch(lambda: deaths.append(child.status))
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    child.signal(signal.SIGUSR1)
    await until(lambda: len(list(Path("/proc/self/fd").iterdir())) < descriptors)
    assert not child.dying
    asyncio.get_running_loop().remove_signal_handler(signal.SIGCHLD)
    child.signal(signal.SIGKILL)
    await until(lambda: deaths)
    assert (child.dying, deaths) == (True, [None])
    child.reaped(os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1]))
