from pilotage.api.search import RemoteCluster
from pilotage.engines.search.pilot.remotes import update
from pilotage.engines.search.pilot.steering import Current

THEIRS = {"cluster.remote.theirs.seeds": ["192.0.2.9:9300"]}


def linked(settings, **seeds):
    remotes = tuple(RemoteCluster(name=name, seeds=addresses) for name, addresses in seeds.items())
    body = update(Current({"persistent": settings, "transient": {}}), remotes)
    both = settings | body["persistent"]
    after = {name: value for name, value in both.items() if value is not None}
    assert update(Current({"persistent": after, "transient": {}}), remotes) is None
    return after


def test_remotes_come_change_and_go_and_the_users_own_stay():
    settings = linked(THEIRS, a=("a:1",), b=("b:1", "b:2"))
    assert settings["cluster.remote.b.seeds"] == "b:1,b:2"
    settings = linked(settings, b=("b:3",))
    assert {name: value for name, value in settings.items() if ".remote." in name} == THEIRS | {
        "cluster.remote.b.seeds": "b:3",
        "cluster.remote.b.skip_unavailable": "true",
    }
    assert linked(settings) == THEIRS
