"""`pilotage apply-now`, and the maintenance window in `pilotage status` and `pilotage check`."""

import json

from pilotage.api import meta, mysql, times
from pilotage.controller import clock

WINDOW = {"schedule": "0 2 * * *", "duration": "1h"}


def test_apply_now_names_the_present_spec(cli, api):
    refused = cli("apply-now", "shop")
    assert refused.code == 1 and "shop has no spec.maintenance" in refused.err
    api.store.patch(mysql.KIND, "shop", {"spec": {"maintenance": WINDOW}})
    assert cli("apply-now", "shop").code == 0
    metadata = api.store.get(mysql.KIND, "shop")["metadata"]
    assert metadata["annotations"][meta.APPLY_NOW] == str(metadata["generation"])


def test_status_shows_the_window_and_what_waits(cli, api, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: times.parse("2030-01-01T12:00:00Z"))
    assert "Maintenance" not in cli("status", "shop").out
    api.store.patch(mysql.KIND, "shop", {"spec": {"maintenance": WINDOW}})
    waiting = {"waiting": ["the upgrade to 9.1"], "until": "2030-01-02T02:00:00Z"}
    api.store.patch(mysql.KIND, "shop", {"status": {"maintenance": waiting}}, "status")
    line = "Maintenance window: closed until 2030-01-02T02:00:00Z; waiting: the upgrade to 9.1"
    assert line in cli("status", "shop").out.splitlines()


def test_check_names_a_bad_cron_line_and_zone(cli, tmp_path):
    window = WINDOW | {"schedule": "0 25 * * *", "timeZone": "Mars"}
    spec = {"version": "8.4", "storage": {"size": "1Gi"}, "maintenance": window}
    body = {
        "apiVersion": mysql.KIND.api_version,
        "kind": mysql.KIND.name,
        "metadata": {"name": "shop"},
        "spec": spec,
    }
    (path := tmp_path / "shop.yaml").write_text(json.dumps(body))
    code, out, err = cli("check", "-f", path)
    assert code == 1
    assert "'0 25 * * *' is not a cron line" in out + err and "'Mars' is not a zone" in out + err
