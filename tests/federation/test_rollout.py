"""Rollouts, outages and moves of the primary site, for a federated MySQLCluster."""

import random

import pytest

from pilotage.controller.result import Wait
from pilotage.engines.mysql import federation
from pilotage.federation import template_annotation
from tests.federation.scene import MYSQL, MySQLSite, Scene


def version(number):
    return MYSQL | {"spec": MYSQL["spec"] | {"version": number}}


def test_a_change_reaches_one_site_at_a_time_and_the_writable_one_last():
    scene, order = Scene().settle(), []
    scene.spec["template"] = version("9")
    while len(order) < 3:
        for _ in range(3):
            scene.decide()
        [new] = {name for name, site in scene.sites.items() if site.copy["spec"]["version"] == "9"} - {*order}
        scene.sites[new].step(scene.sites)
        order.append(new)
    assert order == ["b", "c", "a"]


def test_a_bad_change_stops_at_its_first_site_and_a_revert_heals():
    scene = Scene().settle()
    scene.spec["template"] = version("bad")
    assert scene.settle().per_site("version") == ["8.4", "bad", "8.4"]
    scene.spec["template"] = MYSQL
    assert (scene.settle().per_site("version"), scene.reason) == (["8.4"] * 3, "Converged")


def test_a_site_that_is_away_keeps_its_plan_blocks_no_other_and_is_emptied_only_once_it_answers():
    scene = Scene(scheduling={"totalReplicas": 9, "rebalance": True, "sites": {"*": {}}}).settle()
    scene.sites["b"].cut, scene.known = True, False
    assert (scene.decide().copies, scene.reason) == ({}, "SiteUnknown")
    scene.known, scene.spec["template"] = True, version("9")
    assert (scene.settle().per_site("replicas"), scene.per_site("version")) == ([3, 3, 3], ["9", "8.4", "9"])
    scene.spec["placement"] = {"sites": ["a", "c"]}
    assert scene.settle().sites["b"].copy
    scene.sites["b"].cut = False
    assert (sorted(filter(None, scene.settle().per_site("replicas"))), scene.reason) == ([4, 5], "Converged")


def test_the_writable_site_is_not_removed_until_the_writes_have_moved():
    scene = Scene().settle()
    scene.spec["placement"] = {"sites": ["b", "c"]}
    assert (scene.settle().writable, scene.reason) == (["a"], "PrimarySiteLeaving")
    scene.spec["primarySite"] = "b"
    assert (scene.settle().writable, scene.sites["a"].copy) == (["b"], None)


def test_the_hub_yields_to_a_promotion_and_closes_the_old_site_even_if_its_override_is_refused():
    scene = Scene().settle()
    scene.sites["b"].promote()
    scene.spec["overrides"] = [{"site": "a", "patch": [{"op": "remove", "path": "/absent"}]}]
    assert (scene.settle().writable, scene.status["primarySite"], scene.sites["c"].source["host"]) == (
        ["b"],
        "b",
        "b",
    )


def test_a_hub_that_has_lost_its_status_makes_no_second_writable_site():
    scene = Scene().settle()
    scene.spec["primarySite"] = "c"
    scene.settle().sites["c"].cut, scene.status, scene.spec["primarySite"] = True, {}, "a"
    assert (scene.settle().writable, scene.reason) == (["c"], "PrimarySiteUnknown")
    scene.sites["c"].cut = False
    assert (scene.settle().writable, scene.reason) == (["c"], "Converged")


def test_a_lost_writable_copy_is_not_made_again_empty():
    scene = Scene().settle()
    scene.sites["a"] = MySQLSite("a")
    assert (scene.settle().writable, scene.reason) == ([], "PrimaryCopyLost")
    scene.sites["b"].promote()
    assert (scene.settle().writable, scene.reason) == (["b"], "Converged")


@pytest.mark.parametrize("sites", [["a"], ["a", "bb"]])
def test_no_database_is_deleted_while_a_site_that_stays_is_out_of_sight(sites):
    scene = Scene(placement={"sites": ["a", "b"]}).settle()
    scene.sites["a"].cut, scene.spec["placement"] = sites == ["a"], {"sites": sites}
    assert scene.settle().sites["b"].copy


def test_a_shrink_in_an_outage_takes_only_their_own_share_from_the_others():
    scene = Scene(scheduling={"totalReplicas": 9, "sites": {"*": {}}}).settle()
    scene.sites["a"].cut, scene.spec["scheduling"] = True, {"totalReplicas": 3, "sites": {"*": {}}}
    assert scene.settle().per_site("replicas") == [3, 1, 1]


def test_the_hub_yields_to_a_site_that_missed_a_move_and_was_then_promoted():
    scene = Scene().settle()
    scene.sites["c"].cut, scene.spec["primarySite"] = True, "b"
    scene.settle().sites["b"].cut, scene.sites["c"].cut = True, False
    scene.sites["c"].promote()
    scene.settle().sites["b"].cut = False
    assert scene.settle().writable == ["c"]


def test_a_deposed_site_is_closed_under_an_invalid_spec():
    scene = Scene().settle()
    scene.invalid, scene.spec["template"] = Wait("InvalidSpec", ""), version("bad")
    scene.sites["b"].promote()
    assert (scene.settle().writable, scene.per_site("version"), scene.reason) == (
        ["b"],
        ["8.4"] * 3,
        "InvalidSpec",
    )


def test_a_bad_change_does_not_spread_to_sites_that_are_unwell_for_a_moment():
    scene = Scene().settle()
    scene.spec["template"] = version("bad")
    for site in scene.sites.values():
        site.patch({"metadata": {"generation": site.copy["metadata"]["generation"] + 1}})
    scene.decide()
    scene.decide()
    assert scene.settle().per_site("version") == ["8.4", "bad", "8.4"]


def random_faults(seed):
    """Ask for moves while sites come and go, and the hub dies between its status and its writes."""
    chance, scene = random.Random(seed), Scene()
    for _ in range(150):
        site = scene.sites[chance.choice("abc")]
        match chance.choices(range(4), (1, 1, 8, 12))[0]:
            case 0:
                scene.spec["primarySite"] = site.name
            case 1:
                site.cut = not site.cut and chance.random() < 0.5
            case 2:
                scene.decide(acts=chance.random() < 0.7)
            case 3:
                site.step(scene.sites)
        assert len(scene.writable) <= 1, "two sites take writes"
    for site in scene.sites.values():
        site.cut = False
    assert (scene.settle().writable, scene.reason) == ([scene.spec["primarySite"]], "Converged")


def test_planned_moves_never_leave_two_sites_writable():
    for seed in range(40):
        random_faults(seed)


def test_they_do_if_a_new_site_is_not_made_to_follow(monkeypatch):
    monkeypatch.setattr(federation._SteeringPlanner, "_order", lambda *_: {})
    monkeypatch.setattr(federation, "Steering", lambda **given: STEERING(**given | {"holds": {}}))
    with pytest.raises(AssertionError, match="two sites"):
        random_faults(0)


STEERING = federation.Steering


@pytest.mark.parametrize("forced", "bc")
@pytest.mark.parametrize("steps", range(1, 6))
def test_a_forced_promotion_at_any_step_of_a_planned_move_leaves_one_writable_site(forced, steps):
    scene = Scene().settle()
    scene.spec = scene.spec | {"primarySite": "b"}
    for _ in range(steps):
        scene.decide()
        for site in scene.sites.values():
            site.step(scene.sites)
    if scene.sites[forced].source:
        scene.sites[forced].promote()
    [winner] = scene.settle().writable
    assert (scene.status["primarySite"], scene.reason) == (winner, "Converged")
    assert "movingTo" not in scene.status["leadership"]
    assert [site.source["host"] for name, site in scene.sites.items() if name != winner] == [winner] * 2
    # Only two promotions into one epoch are settled by the hub, and then for the planned one.
    assert winner == forced or scene.sites[forced].epoch == scene.sites["b"].epoch


def test_a_copy_that_a_later_release_wrote_is_left_alone_and_named():
    scene = Scene().settle()
    scene.sites["b"].patch({"metadata": {"annotations": {template_annotation.TEMPLATE: '{"format":2}'}}})
    scene.spec["template"] = version("9")
    assert (scene.settle().per_site("version"), scene.reason) == (["9", "8.4", "9"], "NewerFormat")


def test_a_revert_heals_its_site_while_another_is_unhealthy_for_its_own_reasons():
    scene = Scene().settle()
    scene.spec["template"] = version("bad")
    scene.settle().sites["c"].step = lambda _: None
    ready, healthy = scene.sites["c"].copy["status"]["conditions"]
    scene.sites["c"].patch({"status": {"conditions": [ready, healthy | {"status": "False"}]}}, "status")
    scene.spec["template"] = MYSQL
    assert scene.settle().per_site("version") == ["8.4"] * 3


def test_a_site_that_is_away_before_it_has_a_copy_gives_its_share_of_a_database_to_no_other():
    scene = Scene(scheduling={"totalReplicas": 9, "sites": {"*": {}}})
    scene.sites["c"].cut = True
    assert scene.settle().per_site("replicas") == [3, 3, None]
    scene.sites["c"].cut = False
    assert scene.settle().per_site("replicas") == [3, 3, 3]


@pytest.mark.parametrize("damaged", ["{", "[]", '{"format":1}'])
def test_a_damaged_template_annotation_is_written_again(damaged):
    scene = Scene().settle()
    annotations = dict(scene.sites["b"].copy["metadata"]["annotations"])
    scene.sites["b"].patch({"metadata": {"annotations": {template_annotation.TEMPLATE: damaged}}})
    assert (scene.settle().reason, scene.sites["b"].copy["metadata"]["annotations"]) == (
        "Converged",
        annotations,
    )


def test_the_lost_copy_that_founded_a_ring_is_not_made_again_empty():
    spec = {"version": "5.0", "nodePools": [{"name": "main", "replicas": 3}]}
    scene = Scene(template=MYSQL | {"kind": "CassandraCluster", "spec": spec})
    del scene.spec["primarySite"]
    assert list(scene.decide().copies) == ["a"]
    scene.sites["b"].store, scene.sites["a"] = scene.sites["a"].store, MySQLSite("a")
    scene.status["sites"][1]["occupied"] = True
    assert "a" not in scene.decide().copies
    assert scene.status["sites"][0]["reason"] == "FounderCopyLost"
