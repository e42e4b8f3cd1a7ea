"""Starting, finding and ending the machine's one lab."""

import os
import shutil
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, host
from pilotage.lab import components, layout, processes, unusual

# The first `unshare` stays in the host's network and mounts: `launcher_pid` is the way back to them.
LAUNCH = (
    *("unshare", "--pid", "--fork", "--kill-child"),
    *("unshare", "--net", "--mount", "--mount-proc"),
    *("catatonit", "--", sys.executable, "-m", "pilotage.lab.supervisor"),
)
BRIDGE_FILTER = Path("/proc/sys/net/bridge")


def supervisor_pid() -> int | None:
    """Return the PID of the lab's main process, or None. It comes from the socket, so no PID file can go stale."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(layout.CONTROL))
        except OSError:
            return None
        pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        return pid


def require_supervisor() -> int:
    """Return the PID of the lab's main process, or refuse if no lab is running."""
    host.require_root("The lab")
    if pid := supervisor_pid():
        return pid
    raise Refusal("No lab is running: start one with `pilotage lab up`.")


def launcher_pid() -> int | None:
    """Return the PID of the lab's outermost process, which is still in the host's network and mounts."""
    init = processes.parent(require_supervisor())
    return init and processes.parent(init)


def send_command(action: str, target: str) -> None:
    """Have the supervisor carry out a command, and wait until it has."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(layout.CONTROL))
            connection.sendall(f"{action} {target}\n".encode())
            with connection.makefile() as stream:
                reply = stream.readline()
        except OSError:
            reply = ""
    if reply != "\n":
        raise Refusal(reply.strip() or f"The lab has stopped: see {layout.LOGS.resolve()}/supervisor.log.")


def require_kernel() -> None:
    """Refuse to go on unless the kernel has the bridge filter and lets this process make namespaces."""
    if not BRIDGE_FILTER.exists():
        raise Refusal("The lab needs the kernel's bridge filter: run `modprobe br_netfilter` and try again.")
    try:
        host.run("unshare", "--net", "--mount", "--pid", "--fork", "true")
    except Refusal as error:
        raise Refusal("The lab needs to make namespaces, which this machine or container forbids.") from error


def start(tools: Path, seed: Path) -> None:
    """Create a new lab's files and launch its supervisor, which outlives this process."""
    _remove_files()
    _make_files(tools, seed)
    environment = {"PATH": f"{layout.TOOLS}/bin:{host.search_path()}"}
    with (layout.LOGS / "supervisor.log").open("wb") as log:
        process = subprocess.Popen(
            LAUNCH,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=environment,
            umask=0o022,
            start_new_session=True,
        )
    try:
        processes.wait_for("the lab to start", lambda: supervisor_pid() or process.poll() is not None)
    except BaseException:
        process.kill()
        raise


def create_site_files(site: layout.LabSite, seed: Path) -> None:
    """Create a site's resolv.conf and its nodes' folders. The supervisor starts it at the next `restore`."""
    from pilotage.lab import image_store

    site.resolv_conf.write_text(components.resolv_conf(site))
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(image_store.link_seed, seed), site.nodes))


def stop() -> None:
    """End the lab, and the commands of `lab run` unless this is one of them. The logs stay."""
    if pid := supervisor_pid():
        network, init = processes.network(pid), processes.parent(pid)
        if network and network != processes.network(os.getpid()):
            for guest in [other for other in processes.all_pids() if processes.network(other) == network]:
                processes.kill(guest)
        processes.kill(pid)
        # A namespace's first process is gone only once all the others are.
        processes.wait_for("the lab to end", lambda: not init or processes.parent(init) is None)
    _remove_files()


def _make_files(tools: Path, seed: Path) -> None:
    from pilotage.lab import credentials

    state = cache.root() / "lab"
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir(mode=0o700)
    layout.HOME.mkdir(mode=0o700)
    layout.STATE.symlink_to(state)
    layout.TOOLS.symlink_to(tools)
    layout.LOGS.mkdir()
    layout.VOLUMES.mkdir()
    unusual.record_choice()
    credentials.write()
    create_site_files(layout.FIRST, seed)


def _remove_files() -> None:
    leftovers = [path for path in layout.STATE.glob("*") if path != layout.LOGS]
    host.run("rm", "-rf", "--one-file-system", *leftovers, layout.HOME)
