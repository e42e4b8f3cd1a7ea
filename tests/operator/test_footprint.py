"""What keeps the operator's memory small: the modules that it imports, and the buffers of its connections."""

import asyncio
import subprocess
import sys
from asyncio.sslproto import SSLProtocol

from pilotage import memory

START = """
import sys
import pilotage.federation.hub, pilotage.operator.run
from pilotage.cli import engines, main
main.application(["operator"])
engines.adapters()
for wiring in engines.ENGINES:
    wiring.load_engine()
print(*sys.modules)
"""
UNWANTED = (
    "pilotage.lab",
    "pilotage.pilot",
    "pilotage.backup.pilot",
    "pilotage.backup.repository",
    "pilotage.install.crds",
    "pilotage.install.image",
    "pilotage.cli.commands.install",
    "pilotage.cli.diff",
    "pilotage.forecast",
    *(f"pilotage.engines.{engine}.pilot" for engine in ("mysql", "search", "cassandra")),
    "aiomysql",
    "pymysql",
    "cassandra",
    "obstore",
    "zstandard",
    "rich",
    "httpx2",
    "lightkube",  # It is for kubeconfig files, which an operator in a pod does not have.
)


def test_the_operator_loads_no_driver_and_nothing_of_the_pilots_the_lab_or_other_verbs():
    loaded = subprocess.check_output([sys.executable, "-c", START], text=True).split()
    assert {"pilotage.cli.commands.operator", "pilotage.engines.mysql.operator.engine"} <= set(loaded)
    assert [name for name in UNWANTED if name in loaded] == []


async def test_asyncio_gives_a_tls_connection_the_smaller_buffer(monkeypatch):
    monkeypatch.setattr(SSLProtocol, "max_size", SSLProtocol.max_size)  # To restore it afterwards.
    memory.shrink_tls_buffers()
    protocol = SSLProtocol(asyncio.get_running_loop(), asyncio.Protocol(), None, None)
    assert len(protocol.get_buffer(-1)) == memory.TLS_BUFFER_BYTES
