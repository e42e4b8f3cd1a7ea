import subprocess
import sys

UNWANTED = (
    *("pilotage.operator", "pilotage.engines.mysql.operator", "pilotage.cli", "pilotage.install"),
    *("pilotage.lab", "cryptography.x509", "typer", "rich"),
)


def test_the_pilot_loads_nothing_of_the_operator_or_the_command_line():
    code = "import sys, pilotage.engines.mysql.pilot.member; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pilotage.pilot.run" in loaded
    assert [name for name in UNWANTED if name in loaded] == []
