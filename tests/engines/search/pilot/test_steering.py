from hypothesis import given
from hypothesis import strategies as st

from pilotage.engines.search.orders import Steering
from pilotage.engines.search.pilot.steering import ENABLE, EXCLUDE, MARK, Current, update
from pilotage.engines.search.settings import AWARENESS


def steered(settings, steering, awareness=None):
    """The server's side of a PUT."""
    body = update(Current(settings), steering, awareness) or {}
    return {
        scope: {name: value for name, value in (found | body.get(scope, {})).items() if value is not None}
        for scope, found in settings.items()
    }


def persistent(values):
    return {"persistent": values, "transient": {}}


NAMES = st.lists(st.sampled_from("abc"), unique=True).map(tuple)
STEERINGS = st.builds(Steering, draining=NAMES, unvoted=st.sampled_from(["", "a"]), hold=st.booleans())
USERS = st.fixed_dictionaries(
    {},
    optional={
        EXCLUDE: st.sampled_from(["a", "x,b"]),
        ENABLE: st.sampled_from(["all", "none"]),
        AWARENESS: st.just("rack"),
    },
)


@given(USERS, st.lists(st.tuples(STEERINGS, st.sampled_from([None, "", "zone"]))))
def test_whatever_was_steered_the_users_settings_return(users, steps):
    settings = persistent(users)
    for steering, awareness in steps:
        settings = steered(settings, steering, awareness)
        assert {*steering.draining} <= {*settings["persistent"].get(EXCLUDE, "").split(",")}
        assert update(Current(settings), steering, awareness) is None
    assert steered(settings, Steering()) == persistent(users)


def test_a_hold_never_loosens_what_the_user_set():
    assert steered(persistent({}), Steering(hold=True))["persistent"][ENABLE] == "primaries"
    assert steered(persistent({ENABLE: "none"}), Steering(hold=True)) == persistent({ENABLE: "none"})


def test_a_transient_exclusion_does_not_hide_ours():
    settings = steered({"persistent": {}, "transient": {EXCLUDE: "x"}}, Steering(draining=("a",)))
    assert (settings["persistent"][EXCLUDE], settings["transient"]) == ("x,a", {})


def test_archived_settings_go_only_when_they_would_block_an_update():
    old = persistent({"archived.a": "1"})
    assert steered(old, Steering()) == old
    assert steered(old, Steering(hold=True))["persistent"].keys() == {ENABLE, MARK}
