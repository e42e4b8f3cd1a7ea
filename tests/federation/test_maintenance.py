"""A federated template whose copies wait for their maintenance windows."""

from tests.federation.scene import MYSQL, MySQLSite, Scene


def test_a_site_that_waits_for_its_window_keeps_the_turn_and_the_resource_stays_healthy(monkeypatch):
    closed = {"b"}
    step = MySQLSite.step

    def step_and_wait(site, sites):
        step(site, sites)
        if site.name in closed and site.copy and site.copy["spec"]["version"] == "9":
            waiting = {"reason": "AwaitingWindow", "message": "It waits."}
            conditions = [condition | waiting for condition in site.copy["status"]["conditions"]]
            site.patch({"status": {"conditions": conditions}}, "status")

    monkeypatch.setattr(MySQLSite, "step", step_and_wait)
    scene = Scene().settle()
    scene.spec["template"] = MYSQL | {"spec": MYSQL["spec"] | {"version": "9"}}
    assert (scene.settle().per_site("version"), scene.reason) == (["8.4", "9", "8.4"], "AwaitingWindow")
    healthy = next(condition for condition in scene.decide().status.conditions if condition.type == "Healthy")
    assert healthy.status == "True" and "b: It waits." in healthy.message
    closed.clear()
    assert (scene.settle().per_site("version"), scene.reason) == (["9"] * 3, "Converged")
