"""Against a server on loopback, and a folder as a claim."""

import asyncio
import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from pilotage.backup.repository import bucket as buckets
from pilotage.backup.repository import threads
from pilotage.errors import Refusal
from pilotage.pilot import durable
from tests.backup.repository.loopback import KEY, SECRETS, error, serving

DELETED = 200, "<DeleteResult><Deleted><Key>prod/0</Key></Deleted></DeleteResult>"


async def get(scheme, status, body):
    async with serving(lambda _: (status, body)) as server:
        return await server.bucket(scheme).get("a"), [request.path for request in server.requests]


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
        (400, "AuthorizationHeaderMalformed", "in another region"),
        (403, "InvalidObjectState", "archive tier"),
        (400, "ExpiredToken", "have expired"),
    ],
)
async def test_a_failure_names_its_cause_and_no_credential(status, code, cause):
    with pytest.raises(Refusal, match=cause) as caught:
        await get("s3", status, f"<Error><Code>{code}</Code><Message>Said {KEY}.</Message></Error>")
    assert str(caught.value).endswith("(Said ***).")


@pytest.mark.parametrize(
    ("scheme", "answer"),
    [
        ("s3", error(403, "AccessDenied", "Access Denied because object protected by object lock.")),
        ("s3", error(400, "InvalidRequest", "Object is WORM protected and cannot be overwritten")),
        ("gs", error(403, "RetentionPolicyNotMet")),
        ("az", error(409, "BlobImmutableDueToPolicy")),
        ("az", error(409, "BlobImmutableDueToLegalHold")),
    ],
)
async def test_a_write_or_delete_that_a_lock_refuses_says_so(scheme, answer):
    async with serving(lambda _: answer) as server:
        for request in (server.bucket(scheme).put("a", b"1"), server.bucket(scheme).delete(["a", "b"])):
            with pytest.raises(Refusal, match="an object lock, a retention policy or a legal hold"):
                await request


async def test_a_put_has_a_checksum_header_unless_the_server_cannot_take_one():
    def answer(request):
        unknown = error(400, "InvalidArgument", "Unsupported header 'x-amz-checksum-sha256' received.")
        return unknown if "x-amz-checksum-sha256" in request.headers else (200, "")

    async with serving(answer) as server:
        bucket = server.bucket("s3")
        await bucket.put("a", b"1")
        await bucket.put("b", b"2")
    sent = [(request.body, "x-amz-checksum-sha256" in request.headers) for request in server.requests]
    assert sent == [("1", True), ("1", False), ("2", False)]


async def test_s3_deletes_a_thousand_objects_in_a_request():
    async with serving(lambda _: DELETED) as server:
        await server.bucket("s3").delete([])
        await server.bucket("s3").delete(map(str, range(1001)))
    assert sorted(request.body.count("<Key>prod/") for request in server.requests) == [1, 1000]


async def test_one_object_that_a_bulk_delete_leaves_is_an_error():
    left = "<Error><Key>prod/b</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
    async with serving(lambda _: (200, f"<DeleteResult>{left}</DeleteResult>")) as server:
        with pytest.raises(Refusal, match=r"denies access.*prod/b"):
            await server.bucket("s3").delete("abc")


@pytest.mark.parametrize("scheme", ["s3", "gs"])
async def test_with_no_bulk_request_each_object_is_deleted_though_some_are_missing(scheme):
    def answer(request):
        if request.method == "POST":
            return error(400, "NotImplemented")
        return error(404, "NoSuchKey") if request.path.endswith("0") else (204, "")

    async with serving(answer) as server:
        await server.bucket(scheme).delete(map(str, range(40)))
    deleted = {request.path for request in server.requests if request.method == "DELETE"}
    assert deleted == {f"/box/prod/{n}" for n in range(40)}


@pytest.mark.parametrize("scheme", SECRETS)
async def test_a_delete_from_a_missing_bucket_is_an_error(scheme):
    async with serving(lambda _: error(404, "NoSuchBucket")) as server:
        with pytest.raises(Refusal, match="its bucket does not exist"):
            await server.bucket(scheme).delete("ab")


async def test_a_claim_deletes_the_files_that_exist(bucket):
    for key in ("a/1", "a/2", "a/3"):
        await bucket.put(key, b"")
    await bucket.delete(["a/0", "a/1", "a/3/below", "a/2", "b/0"])
    assert list(await bucket.files("a")) == ["3"]


async def test_the_objects_that_mark_folders_are_not_listed():
    entry = "<Contents><Key>prod/{}</Key><Size>0</Size><LastModified>2030-01-31T02:00:00Z</LastModified></Contents>"
    page = "".join(map(entry.format, ("a/", "a/.DS_Store", "a/b")))
    async with serving(lambda _: (200, f"<ListBucketResult>{page}</ListBucketResult>")) as server:
        assert await server.bucket("s3").children("a") == list(await server.bucket("s3").files("a")) == ["b"]


@pytest.mark.parametrize("scheme", SECRETS)
@pytest.mark.parametrize(
    "answer",
    [(200, "<html><body>Sign in</body></html>"), (200, ""), (404, "Not here"), error(403, "AccessDenied")],
)
async def test_only_a_store_that_answers_is_empty(scheme, answer):
    async with serving(lambda _: answer) as server:
        for request in (server.bucket(scheme).children("a"), server.bucket(scheme).files("a")):
            with pytest.raises(Refusal, match="cannot be used"):
                await request


async def test_a_claim_that_hangs_is_given_up_and_takes_no_thread_from_other_stores(bucket, monkeypatch):
    thawed = threading.Event()
    monkeypatch.setattr(buckets, "TIMEOUT", timedelta(milliseconds=50))
    monkeypatch.setattr(durable, "write", lambda *_: thawed.wait())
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
