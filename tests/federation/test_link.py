"""The real link and HTTP client. Whatever of these addresses can be read is on loopback."""

import asyncio

import msgspec
import pytest

from pilotage.api.federation import KUBECONFIG, Site
from pilotage.federation import kubeconfig
from pilotage.federation.link import Link
from pilotage.kube import kinds, secrets
from tests.kube.fakes import FakeKube


class Unchanging(FakeKube):
    async def watch(self, *_, **__):
        yield await asyncio.Future()


async def first_failure(server):
    hub, told = Unchanging(), asyncio.Event()
    content = kubeconfig.write(server, b"", "t0ken")
    hub.store.put(kinds.SECRET, {"metadata": {"name": "s"}, "data": secrets.data({KUBECONFIG: content})})
    site = msgspec.convert({"metadata": {"name": "far"}, "spec": {"kubeconfigSecret": "s"}}, Site)
    link = Link(hub, "home", site, lambda _: told.set())
    running = asyncio.create_task(link.run())
    await told.wait()
    assert not running.done()
    running.cancel()
    return link.away


@pytest.mark.parametrize(
    "server",
    [
        *("https://", "https://:1", "https://[::1", "https://127.0.0.1:port", "https://127.0.0.1:99999"),
        *(
            "https://127.0.0.1:1\n",
            "https://127.0.0.1 :1",
            "https://who:t0ken@127.0.0.1:x",
            "127.0.0.1:1",
            7,
            None,
        ),
    ],
)
async def test_a_malformed_server_is_refused_by_name_and_never_quoted(server):
    away = await first_failure(server)
    assert (away.reason, "t0ken" in away.message) == ("SiteRefused", False)
    assert "an https server" in away.message
