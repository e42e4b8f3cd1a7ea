"""The API client, against a local HTTP server."""

import asyncio
import contextlib
import json
import ssl
import sys
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web

from pilotage.kube import config, connection, kinds, transport
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube
from pilotage.kube.queue import WorkQueue
from tests.kube.fakes import thing
from tests.sim.kubernetes.clock import VirtualLoop


@pytest.fixture
async def serve(tmp_path):
    closers = []

    async def start(handler, user=None, timeout=15):
        runner = web.ServerRunner(web.Server(handler))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        content = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "users": [{"name": "u", "user": user or {"token": "t"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(content))
        kube = Kube(config.load(str(tmp_path / "config")), timeout)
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


def accepting(tokens, seen):
    async def handler(request):
        seen.append(request.headers["Authorization"])
        return web.json_response({"message": "no"}, status=200 if seen[-1] in tokens else 401)

    return handler


async def test_a_token_file_is_read_again_when_its_token_is_refused(serve, tmp_path):
    (file := tmp_path / "token").write_text("one\n")
    tokens, seen = {"Bearer one"}, []
    kube = await serve(accepting(tokens, seen), {"tokenFile": str(file)})
    await kube.get(kinds.POD, "ns", "a")
    file.write_text("two")
    tokens.clear()
    tokens.add("Bearer two")
    await kube.get(kinds.POD, "ns", "a")
    assert seen == ["Bearer one", "Bearer one", "Bearer two"]
    tokens.clear()
    with pytest.raises(ApiError) as raised:
        await kube.get(kinds.POD, "ns", "a")
    assert raised.value.code == 401


def plugin(code, version="v1", **more):
    api = f"client.authentication.k8s.io/{version}"
    return {"exec": {"apiVersion": api, "command": sys.executable, "args": ["-c", code], **more}}


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
async def test_a_credential_plugin_runs_once_for_requests_that_start_together(serve, tmp_path, version):
    code = """import json, os
open(os.environ["RUNS"], "a").write("ran")
print(json.dumps({"status": {"token": json.loads(os.environ["KUBERNETES_EXEC_INFO"])["apiVersion"]}}))"""
    user = plugin(code, version, env=[{"name": "RUNS", "value": str(tmp_path / "runs")}])
    kube = await serve(accepting({f"Bearer client.authentication.k8s.io/{version}"}, []), user)
    await asyncio.gather(*(kube.get(kinds.POD, "ns", name) for name in "abc"))
    assert (tmp_path / "runs").read_text() == "ran"


@pytest.mark.parametrize(("code", "cause"), [("exit(3)", "status 3"), ("print('s3cret')", "gave no token")])
async def test_a_credential_plugin_that_fails_is_named_and_not_quoted(serve, code, cause):
    kube = await serve(accepting((), []), plugin(code))
    with pytest.raises(ApiError, match=f"credential plugin .* {cause}") as raised:
        await kube.get(kinds.POD, "ns", "a")
    assert "s3cret" not in str(raised.value)


async def test_a_server_that_never_answers_is_an_api_error(serve):
    over = asyncio.Event()

    async def handler(_):
        await over.wait()
        return web.Response()

    kube = await serve(handler, timeout=0.05)
    with pytest.raises(ApiError, match="does not answer") as raised:
        await kube.get(kinds.POD, "ns", "a")
    over.set()
    assert raised.value.code == 0


async def test_a_refused_connection_reads_the_same_each_time():
    messages = set()
    for tls in [ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) for _ in range(2)]:
        kube = Kube(connection.Connection("https://127.0.0.1:1", "ns", tls))
        with pytest.raises(ApiError, match="does not answer") as raised:
            await kube.get(kinds.POD, "ns", "a")
        await kube.close()
        messages.add(str(raised.value))
    assert len(messages) == 1


@pytest.mark.parametrize(("exempt", "answerer"), [("", "proxy"), ("127.0.0.1", "server")])
async def test_the_environments_proxy_is_used_unless_the_server_is_exempt(
    serve, monkeypatch, exempt, answerer
):
    def answering(name):
        async def handler(_):
            return web.json_response({"by": name})

        return handler

    monkeypatch.setenv("http_proxy", (await serve(answering("proxy"))).server)
    monkeypatch.setenv("no_proxy", exempt)
    assert await (await serve(answering("server"))).get(kinds.POD, "ns", "a") == {"by": answerer}


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the transport has slept for. No time passes."""
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(transport, "asyncio", SimpleNamespace(sleep=sleep, Lock=asyncio.Lock))
    return slept


def busy(status, *retry_afters):
    """Return a handler that answers with `status` once for each Retry-After, and then succeeds."""
    left = list(retry_afters)

    async def handler(_):
        if left:
            return web.json_response({"message": "busy"}, status=status, headers={"Retry-After": left.pop(0)})
        return web.json_response({"type": "ADDED", "object": {}}, dumps=lambda body: json.dumps(body) + "\n")

    return handler


@pytest.mark.parametrize("status", [429, 503])
async def test_a_request_is_sent_again_after_the_pause_that_the_server_asks_for(serve, pauses, status):
    await (await serve(busy(status, "1", "4"))).create(kinds.POD, thing("a", 1))
    watch = (await serve(busy(status, "2"))).watch(kinds.POD, "ns", "0")
    assert [event async for event in watch] == [("ADDED", {})]
    assert pauses == [1, 4, 2]


@pytest.mark.parametrize(
    ("status", "asked", "slept", "left"),
    [
        (429, ["8", "9"], [8], 9),  # The second pause would outlast the timeout.
        (429, ["86400"], [], transport.LONGEST_PAUSE),
        (429, ["0"] * 20, [1] * 15, 1),
        (429, ["soon"], [], 0),
        (504, ["1"], [], 1),  # The write may have been made.
    ],
)
async def test_a_pause_that_is_not_taken_is_left_to_the_caller(serve, pauses, status, asked, slept, left):
    with pytest.raises(ApiError) as raised:
        await (await serve(busy(status, *asked))).create(kinds.POD, thing("a", 1))
    assert (raised.value.code, pauses, raised.value.retry_after) == (status, slept, left)


def test_a_cache_and_a_queue_wait_as_long_as_the_server_asks():
    times = {"list": [], "work": []}

    async def refuse(what):
        times[what].append(asyncio.get_running_loop().time())
        raise ApiError(429, "busy", retry_after=40)

    class Busy:
        async def pages(self, *_):
            yield await refuse("list")

    async def run():
        queue = WorkQueue()
        queue.add("work")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(100):
                await asyncio.gather(Cache(Busy(), kinds.POD, dict, print).run(), queue.serve(refuse, 1))

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        runner.run(run())
    for tries in times.values():
        assert [round(time - tries[0]) for time in tries] == [0, 40, 80]
