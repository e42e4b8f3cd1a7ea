"""The runner keeps one reconciler for each key, limits its time, and logs its failures once."""

import asyncio
from types import SimpleNamespace

import pytest

from pilotage.controller import runner
from pilotage.controller.runner import Runner
from pilotage.kube.client import ApiError


def runner_of(reconcile):
    return Runner("test", lambda _: SimpleNamespace(reconcile=reconcile), lambda key: {"key": key})


async def test_a_reconciler_is_kept_until_its_resource_is_gone():
    results = [5.0, 0.0, None]

    async def reconcile():
        return results.pop(0)

    controller = runner_of(reconcile)
    assert await controller.reconcile("a") == 5.0
    first = controller.reconcilers["a"]
    assert await controller.reconcile("a") == 0.0
    assert controller.reconcilers["a"] is first
    assert await controller.reconcile("a") is None
    assert controller.reconcilers == {}


@pytest.mark.parametrize(
    ("error", "tracebacks"),
    [
        (ApiError(0, "x"), []),
        (ApiError(409, "x"), []),
        (ApiError(403, "x"), [False]),
        (KeyError("x"), [True]),
    ],
)
async def test_a_failure_is_logged_once_unless_it_is_transient(caplog, error, tracebacks):
    async def reconcile():
        raise error

    with pytest.raises(type(error)):
        await runner_of(reconcile).reconcile("a")
    assert [bool(record.exc_info) for record in caplog.records] == tracebacks


async def test_a_reconciliation_that_hangs_is_stopped_and_logged(caplog, monkeypatch):
    monkeypatch.setattr(runner, "TIMEOUT", 0.01)
    with pytest.raises(TimeoutError):
        await runner_of(asyncio.Event().wait).reconcile("a")
    assert "took more than" in caplog.text
