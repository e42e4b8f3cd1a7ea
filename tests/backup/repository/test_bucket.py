"""Against a server on loopback that gives one answer to everything, and a folder as a claim."""

import asyncio
import base64
import errno
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pilotage.api.backup import StoreSpec
from pilotage.backup.repository import bucket as buckets
from pilotage.backup.repository import threads
from pilotage.backup.repository.bucket import Bucket
from pilotage.errors import Refusal

KEY = base64.b64encode(b"not a real key").decode()
GOOGLE = {"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": True}
SECRETS = {
    "s3": {"AWS_ACCESS_KEY_ID": "who", "AWS_SECRET_ACCESS_KEY": KEY + "\n"},
    "az": {"AZURE_STORAGE_ACCOUNT_NAME": "account", "AZURE_STORAGE_ACCOUNT_KEY": KEY},
    "gs": {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(GOOGLE)},
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


async def get(scheme, status, body):
    async def answer(request):
        paths.append(request.path)
        return web.Response(status=status, text=body)

    paths = []
    async with RawTestServer(answer, host="127.0.0.1") as server:
        spec = StoreSpec(
            url=f"{scheme}://box/prod/", endpoint=str(server.make_url("/")), credentials_secret="s"
        )
        return await Bucket(spec, {k: v.encode() for k, v in SECRETS[scheme].items()}).get("a"), paths


@pytest.mark.parametrize("scheme", SECRETS)
async def test_each_back_end_asks_its_endpoint_under_its_prefix(scheme):
    assert await get(scheme, 404, "<Code>NoSuchKey</Code>") == (None, ["/box/prod/a"])


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (404, "NoSuchBucket", "its bucket does not exist"),
        (403, "InvalidAccessKeyId", "it refuses the credentials"),
        (403, "AccessDenied", "it denies access"),
        (400, "QuotaExceeded", "it is full"),
    ],
)
async def test_a_failure_names_its_cause_and_no_credential(status, code, cause):
    with pytest.raises(Refusal, match=cause) as caught:
        await get("s3", status, f"<Error><Code>{code}</Code><Message>Said {KEY}.</Message></Error>")
    assert str(caught.value).endswith("(Said ***).")


async def test_a_claim_that_hangs_is_given_up_and_takes_no_thread_from_other_stores(bucket, monkeypatch):
    thawed = threading.Event()
    monkeypatch.setattr(buckets, "TIMEOUT", timedelta(milliseconds=50))
    monkeypatch.setattr(buckets.durable, "write", lambda *_: thawed.wait())
    os.mkfifo(pipe := bucket.folder / "pipe")  # Opening it blocks, as any file does on a mount that hangs.
    try:
        for request in (bucket.get("pipe"), *(bucket.put(f"{n}", b"") for n in range(6))):
            with pytest.raises(Refusal, match="on the claim claim cannot be used: it does not answer"):
                await request
        assert await threads.run(abs, -1) == 1
    finally:
        thawed.set()
        os.close(os.open(pipe, os.O_RDWR))


async def test_a_claim_that_fills_up_says_so_and_keeps_no_half_file(bucket, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Refusal, match="it is full"):
        await bucket.put("a", b"content")
    assert not any(bucket.folder.iterdir())


@pytest.mark.parametrize("run", [threads.run, threads.on_claim])
async def test_a_stores_work_takes_no_thread_of_the_pool_that_resolves_names(run):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    assert await run(threading.get_ident) != await asyncio.to_thread(threading.get_ident)
