"""Every alert fires and stays quiet under promtool, and has a runbook."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from pilotage.install import monitoring
from pilotage.lab import tools
from tests.e2e.harness.prometheus import alerts
from tests.monitoring.cases import AT, CASES, CLUSTER, POD

RUNBOOKS = Path(__file__).parents[2] / "docs/runbooks.md"
ALERTS = alerts()


def promtool(folder, *words):
    done = subprocess.run(
        [tools.prometheus() / "promtool", *words], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def series(name, values, minutes):
    for mark, labels in (("{P", POD), ("{C", CLUSTER | {"job": "pilotage-operator", "pod": "operator"})):
        name = name.replace(mark, "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()))
    return {"series": name, "values": values if isinstance(values, str) else f"{values}+0x{minutes}"}


def test_the_rules_file_is_valid(tmp_path):
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(monitoring.rules()))
    promtool(tmp_path, "check", "rules", "--lint-fatal", "rules.yaml")


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_fires_and_stays_quiet(name, tmp_path):
    rule, case = ALERTS[name], CASES[name]
    assert case["fires"] and case["quiet"]
    minutes, labels = case.get("at", AT), case["labels"]
    summary = re.sub(r"{{ \$labels\.(\w+) }}", lambda found: labels[found[1]], rule["annotations"]["summary"])
    fired = {
        "exp_labels": labels | rule["labels"],
        "exp_annotations": rule["annotations"] | {"summary": summary},
    }
    tests = [
        {
            "name": f"{outcome} {number}",
            "interval": "1m",
            "input_series": [series(metric, values, minutes) for metric, values in given.items()],
            "alert_rule_test": [{"eval_time": f"{minutes}m", "alertname": name, "exp_alerts": expected}],
        }
        for outcome, expected in (("fires", [fired]), ("quiet", []))
        for number, given in enumerate(case[outcome])
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": name, "rules": [rule]}]}))
    file = {
        "rule_files": ["rules.yaml"],
        "evaluation_interval": "1m" if minutes == AT else "1h",
        "tests": tests,
    }
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(file))
    promtool(tmp_path, "test", "rules", "tests.yaml")


def test_every_alert_has_cases_and_a_runbook_and_no_other_has():
    sections = dict(re.findall(r"^### (\w+)\n\n(.+)", RUNBOOKS.read_text(), re.MULTILINE))
    assert sections.keys() == CASES.keys() == ALERTS.keys()
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"] == f"docs/runbooks.md#{name.lower()}"
        assert sections[name].startswith("Critical:") == (rule["labels"]["severity"] == "critical"), name
