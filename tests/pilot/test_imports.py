import subprocess
import sys

import pytest

UNWANTED = (
    "pilotage.operator",
    "pilotage.cluster",
    "pilotage.cli",
    "pilotage.install",
    "pilotage.lab",
    "cryptography.x509",
    "typer",
    "rich",
    "obstore",
    "lightkube",
    "httpx2",
    "pilotage.backup.controller",
)
DRIVERS = {"mysql": "aiomysql", "search": "", "cassandra": "cassandra"}


@pytest.mark.parametrize("engine", DRIVERS)
def test_a_pilot_loads_nothing_of_the_operator_the_command_line_or_another_engine(engine):
    code = f"import sys, pilotage.engines.{engine}.pilot.member; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    others = [driver for name, driver in DRIVERS.items() if name != engine]
    assert "pilotage.pilot.run" in loaded
    assert [
        name for name in (*UNWANTED, f"pilotage.engines.{engine}.operator", *others) if name in loaded
    ] == []
