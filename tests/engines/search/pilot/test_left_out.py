"""What a restored cluster does not take from its source."""

import json

from pilotage.engines.search.pilot import overrides, remotes, steering
from pilotage.engines.search.pilot.restored_accounts import merged
from pilotage.engines.search.pilot.restored_settings import corrections, while_restoring
from pilotage.engines.search.settings import AWARENESS

USERS = {
    "search.max_buckets": "7",
    "cluster.remote.own.seeds": ["a:1"],
    "cluster.routing.allocation.exclude.rack": "r1",
    "cluster.metadata.owner": "me",
}


def mark(**fields):
    return json.dumps({"format": 1, **fields})


def corrected(settings, one_node=False):
    changed = settings | corrections(settings, one_node)
    return {name: value for name, value in changed.items() if value is not None}


def test_a_snapshot_from_the_middle_of_a_drain_and_a_restart_leaves_only_the_users_settings():
    source = USERS | {
        steering.MARK: mark(serial=9, excluded=["x-2"], was={steering.ENABLE: "all", AWARENESS: "rack"}),
        steering.EXCLUDE: "old,x-2",
        steering.ENABLE: "primaries",
        AWARENESS: "",
        remotes.MARK: mark(names=["west"]),
        "cluster.remote.west.seeds": "b:1",
        "cluster.remote.west.skip_unavailable": "true",
        overrides.MARK: mark(settings={"search.max_buckets": "8", "a.list": ["x"], "a.text": "y"}),
        "a.list": ["x"],
        "a.text": "y",
        "cluster.routing.allocation.require._host_ip": "10.0.0.1",
        "cluster.routing.allocation.exclude.k8s_node_name": "old",
        "cluster.blocks.create_index": "true",
    }
    assert corrected(source) == USERS | {AWARENESS: "rack"}


def test_a_damaged_mark_of_the_source_is_only_deleted():
    assert corrected(USERS | {remotes.MARK: "{"}) == USERS


def test_a_check_on_one_node_drops_every_rule_of_allocation():
    assert USERS.keys() - corrected(USERS, one_node=True).keys() == {
        "cluster.routing.allocation.exclude.rack"
    }


def test_lifecycle_is_paused_only_in_a_server_that_has_it():
    poll = "data_streams.lifecycle.poll_interval"
    assert while_restoring({poll}, one_node=False).keys() - while_restoring((), one_node=False).keys() == {
        poll
    }


def test_the_new_specs_users_win_and_the_old_specs_are_dropped():
    ours, by_hand = {"hash": "new", "attributes": {"pilotage": "1"}}, {"hash": "own"}
    old = {"hash": "old", "attributes": {"pilotage": "2"}}
    current = {"_meta": {"config_version": 2}, "admin": ours, "app": ours}
    source = {"_meta": {}, "admin": old, "gone": old, "app": by_hand, "ada": by_hand}
    assert merged("internalusers", current, source) == current | {"ada": by_hand}


def test_roles_and_mappings_of_the_old_spec_are_dropped_and_the_new_releases_roles_stay():
    current = {"stock": {"reserved": True, "new": True}, "edited": {}}
    source = {
        "stock": {"reserved": True},
        "edited": {"a": 1},
        "pilotage_user_x": {},
        "pilotage_mapping_y": {},
    }
    assert merged("roles", current, source) == current | {"edited": {"a": 1}}
    assert merged("rolesmapping", {}, {"a": {"description": "From Pilotage"}, "b": {}}) == {"b": {}}


def test_a_security_configuration_is_restored_only_if_it_was_written_by_hand():
    def config(description):
        return {
            "config": {"dynamic": {"authc": {"basic_internal_auth_domain": {"description": description}}}}
        }

    assert merged("config", config(None), config("Mine")) == config("Mine")
    assert merged("config", config(None), config("From Pilotage: 12")) == config(None)
