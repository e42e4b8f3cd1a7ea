from pathlib import Path
from types import SimpleNamespace

import pytest

from pilotage.api.search import SecureEntry, SecureSettings
from pilotage.engines.search.pilot import keystore
from pilotage.errors import Refusal
from pilotage.kube import secrets
from pilotage.kube.client import ApiError

SOURCES = (SecureSettings(secret_name="mine"),)


class Pod:
    """A Secret, the keystore's file, and a server that reads it."""

    def __init__(self, **values):
        self.secret, self.file, self.loaded, self.arguments = values, {}, {}, []
        self.accepts, self.api_is_down = True, False
        context = SimpleNamespace(kube=self, environment=SimpleNamespace(namespace="n"))
        self.keystore = keystore.Keystore(context, self, self.tool, ["live_*"])

    async def get(self, kind, namespace, name):
        if self.api_is_down:
            raise ApiError(503, "down")
        return None if self.secret is None else {"data": secrets.data(self.secret)}

    async def tool(self, _, command, *arguments):
        self.arguments += arguments
        if command == "remove":
            self.file = {name: value for name, value in self.file.items() if name not in arguments}
        else:
            pairs = zip(arguments[1::2], arguments[2::2], strict=True)
            self.file = self.file | {name: Path(file).read_text() for name, file in pairs}
        return ""

    async def call(self, *_, **__):
        self.loaded = self.file if self.accepts else self.loaded
        return {"nodes": {"a": {} if self.accepts else {"reload_exception": {}}}}

    async def start(self, sources=SOURCES):
        self.file = {}
        await self.keystore.fill(sources)
        self.loaded = self.file
        return self

    async def change(self, values):
        self.secret = values
        await self.keystore.sync(SOURCES, serving=True)


@pytest.fixture(autouse=True)
def private_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(keystore, "PRIVATE", str(tmp_path))


async def test_reloadable_settings_come_change_and_go_and_no_value_is_an_argument():
    pod = await Pod(live_a="first", fixed="kept").start()
    await pod.change({"live_b": "second", "fixed": "kept"})
    assert pod.loaded == pod.secret and not pod.keystore.stale
    assert not [word for word in pod.arguments if word in ("first", "second", "kept")]


async def test_any_other_change_waits_for_a_restart_and_a_revert_needs_none():
    pod = await Pod(fixed="old").start()
    await pod.change({"fixed": "new"})
    assert pod.keystore.stale and pod.file == {"fixed": "old"}
    await pod.change({"fixed": "old"})
    assert not pod.keystore.stale


async def test_a_refused_reload_is_reported_and_its_revert_is_written():
    pod = await Pod(live_a="good").start()
    pod.accepts = False
    await pod.change({"live_a": "bad"})
    assert "does not take them" in pod.keystore.refusal
    pod.accepts = True
    await pod.change({"live_a": "good"})
    assert (pod.file, pod.keystore.refusal) == ({"live_a": "good"}, "")


async def test_a_deleted_secret_restarts_nothing_and_a_crashed_server_starts_with_the_last_values():
    pod = await Pod(fixed="kept").start()
    await pod.change(None)
    assert "mine of secureSettings does not exist" in pod.keystore.problem and not pod.keystore.stale
    assert (await pod.start()).loaded == {"fixed": "kept"}


async def test_an_outage_of_the_api_server_is_no_problem_of_the_secret():
    pod = await Pod(fixed="kept").start()
    pod.api_is_down = True
    assert (await pod.start()).loaded == {"fixed": "kept"} and not pod.keystore.problem


@pytest.mark.parametrize(
    ("values", "entries", "expected"),
    [({"-x": "v"}, (), "-x of the Secret mine is not a setting"), ({"a": "v"}, ("b",), "has no key b")],
)
async def test_a_first_start_names_what_is_wrong_in_the_secret(values, entries, expected):
    sources = (SecureSettings(secret_name="mine", entries=tuple(SecureEntry(key=key) for key in entries)),)
    with pytest.raises(Refusal, match=expected):
        await Pod(**values).start(sources)
