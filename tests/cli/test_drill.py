"""The parts of `pilotage drill`, `connect` and `demo` that need no cluster."""

from pathlib import Path

import pytest
import yaml

from pilotage.cli.demo import tour
from pilotage.cli.drill.chart import chart
from pilotage.cli.drill.run import require_passed
from pilotage.engines.mysql import shell
from pilotage.engines.mysql.ledger import Ledger
from pilotage.engines.mysql.login import Login
from pilotage.errors import Refusal

LOGIN = Login(host="db", port=3306, username="app", password='a"b\\n\n#é')
PASSED = {"cluster": "shop", "namespace": "default", "lost": 0, "resumed": True, "newPrimary": "shop-mysql-1"}


def test_the_chart_is_blank_only_in_the_gap():
    *_, lowest, axis, _, label = chart([100] * 4 + [0] * 3 + [1] + [100] * 4, 0.5, 2.0, 1.5)
    assert lowest[8:] == "████   ▁████"
    assert axis[8:] == "────━━━─────"
    assert label[8:] == "    ↑ gap 1.50 s"


def test_a_long_drill_fits_the_terminal():
    assert max(map(len, chart([5] * 9000, 0.02, 2, 1, width=80))) <= 80


@pytest.mark.parametrize("change", [{"lost": 1}, {"resumed": False}, {"newPrimary": ""}])
def test_what_fails_a_drill(change):
    require_passed(PASSED)
    with pytest.raises(Refusal):
        require_passed(PASSED | change)


def test_the_gap_includes_a_silence_that_never_ends(monkeypatch):
    monkeypatch.setattr("pilotage.client.ledger.time.monotonic", lambda: 20)
    ledger = Ledger(LOGIN)
    ledger.acknowledged = list(enumerate([1, 9, 10, 12, 17]))
    assert [ledger.gap(since) for since in (0, 9, 16, 18)] == [8, 5, 3, 2]


def test_the_password_is_only_in_a_private_file(monkeypatch, tmp_path):
    monkeypatch.setattr(shell, "PRIVATE", tmp_path)
    argv = shell.command(LOGIN, ["-e", "SELECT 1"])
    file = Path(argv[1].removeprefix("--defaults-file="))
    assert argv[2:] == ["-e", "SELECT 1"]
    assert file.stat().st_mode & 0o777 == 0o600
    assert 'password="a\\"b\\\\n\\n#é"' in file.read_text().splitlines()
    assert "#é" not in repr(LOGIN)


def test_the_demo_creates_the_example():
    example = yaml.safe_load((Path(__file__).parents[2] / "examples/mysql.yaml").read_text())
    assert (example["metadata"]["name"], example["spec"]) == (tour.NAME, tour.SPEC)
