"""The API client, against a local HTTP server."""

import json

import pytest
import yaml
from aiohttp import web

from pilotage.kube import config, kinds
from pilotage.kube.client import ApiError, Kube
from tests.kube.fakes import thing


@pytest.fixture
async def serve(tmp_path):
    closers = []

    async def start(handler):
        runner = web.ServerRunner(web.Server(handler))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        content = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "users": [{"name": "u", "user": {"token": "t"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(content))
        kube = Kube(config.load(str(tmp_path / "config")))
        closers.extend((kube.close, runner.cleanup))
        return kube

    yield start
    for close in closers:
        await close()


async def test_a_watch_splits_at_newlines_only_and_raises_an_error_event(serve):
    odd = thing("a", 1, text="one\u0085two\u2028three")
    events = [{"type": "ADDED", "object": odd}, {"type": "ERROR", "object": {"code": 410, "message": "old"}}]

    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for byte in "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events).encode():
            await response.write(bytes([byte]))
        return response

    watch = (await serve(handler)).watch(kinds.POD, "ns", "0")
    assert await anext(watch) == ("ADDED", odd)
    with pytest.raises(ApiError) as raised:
        await anext(watch)
    assert raised.value.code == 410


async def test_a_list_follows_every_page_with_its_selector(serve):
    async def handler(request):
        assert request.query["labelSelector"] == "a=b"
        page = int(request.query.get("continue", 0))
        metadata = {"resourceVersion": "7", "continue": str(page + 1) if page < 2 else ""}
        return web.json_response({"items": [page], "metadata": metadata})

    assert await (await serve(handler)).list(kinds.POD, "ns", labelSelector="a=b") == ([0, 1, 2], "7")


async def test_applied_text_survives_being_read_as_yaml(serve):
    async def handler(request):
        return web.json_response(yaml.safe_load(await request.read()))

    text = 'a\u0085b\x7f\u2028\ufeff"é\n'
    assert (await (await serve(handler)).apply(kinds.CONFIG_MAP, thing("a", 1, data=text)))["data"] == text


async def test_a_delete_carries_its_preconditions_and_only_404_means_gone(serve):
    sent = []

    async def handler(request):
        sent.append(await request.read())
        return web.Response(status=int(request.path[-3:]), text="no")

    kube = await serve(handler)
    await kube.delete(kinds.CLAIM, "ns", "404", uid="u", version="3")
    assert json.loads(sent[0])["preconditions"] == {"uid": "u", "resourceVersion": "3"}
    assert await kube.get(kinds.CLAIM, "ns", "404") is None
    for call, code in ((kube.delete, 409), (kube.get, 403), (kube.get, 503)):
        with pytest.raises(ApiError) as raised:
            await call(kinds.CLAIM, "ns", str(code))
        assert raised.value.code == code


@pytest.mark.parametrize(("status", "body"), [(502, b'{"error":"bad gateway"}'), (200, b"<html>")])
async def test_a_gateways_answer_is_an_api_error(serve, status, body):
    async def handler(_):
        return web.Response(status=status, body=body, headers={"Content-Type": "application/json"})

    with pytest.raises(ApiError):
        await (await serve(handler)).list(kinds.POD, "ns")
