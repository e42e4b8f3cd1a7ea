"""The metrics endpoint, and the format of the log."""

import asyncio
import json
import logging
import socket
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from pilotage.cluster.security import pki
from pilotage.pilot import metrics
from pilotage.telemetry import logs, scrapes
from pilotage.telemetry.figures import Figure
from tests.e2e.harness.prometheus import samples

SOME = Figure("some", "gauge", "", ("name",))


async def test_a_source_that_hangs_or_fails_costs_only_what_it_had_yet_to_give(caplog):
    async def hangs():
        yield SOME(1, "before")
        await asyncio.Event().wait()

    async def fails():
        yield SOME(None, "unknown")
        raise KeyError("bug")

    async def works():
        yield SOME(0, 'a "name"\nwith ünusual \\ text')

    text = (await scrapes.scrape([hangs, fails, works], patience=0.05)).decode()
    assert samples(text) == {"some before": 1, 'some a "name"\nwith ünusual \\ text': 0}
    assert "KeyError" in caplog.text


@pytest.mark.parametrize("count", [scrapes.BATCH, 2 * scrapes.BATCH + 1])
async def test_families_of_several_batches_are_whole_and_do_not_mix(count):
    other = Figure("other", "gauge", "Two\nlines", ("name",))

    async def both():
        for number in range(count):
            yield SOME(number, str(number))
            yield other(number, str(number))

    text = (await scrapes.scrape([both], patience=5)).decode()
    assert samples(text) == {
        f"{name} {number}": number for name in ("some", "other") for number in range(count)
    }
    names = [line.split()[2] if line[0] == "#" else line.partition("{")[0] for line in text.splitlines()]
    assert names == ["some"] * (count + 2) + ["other"] * (count + 2)


async def test_a_server_that_fails_is_down_and_has_no_figures():
    async def refuses():
        raise ConnectionError
        yield

    text = await scrapes.scrape([lambda: metrics.of_server(refuses, OSError)], patience=5)
    assert samples(text.decode()) == {"pilotage_server_up": 0}


async def test_scrapes_that_come_together_read_once(monkeypatch):
    monkeypatch.setattr(scrapes, "CACHE_SECONDS", 3600)
    reads = []

    async def source():
        reads.append(await asyncio.sleep(0.01))
        yield SOME(len(reads), "reads")

    async def get(path):
        async with session.get(path) as response:
            return response.status, await response.text()

    runner = await scrapes.serve("127.0.0.1", 5, port=0)
    with scrapes.registered(source):
        async with aiohttp.ClientSession(f"http://127.0.0.1:{runner.addresses[0][1]}") as session:
            answers = await asyncio.gather(*(get("/metrics") for _ in range(10)))
            assert (await get("/"))[0] == 404
    await runner.cleanup()
    assert [samples(text)["some reads"] for _, text in answers] == [1] * 10
    assert source not in scrapes.sources


async def test_a_port_that_is_taken_is_told_of_and_ends_nothing(caplog):
    with socket.create_server(("127.0.0.1", 0)) as other:
        await (await scrapes.serve("127.0.0.1", 5, port=other.getsockname()[1])).cleanup()
    assert "Cannot serve metrics" in caplog.text


@pytest.mark.parametrize("year", [1990, 2030, 2049, 2060])  # From 2050 on, dates are written another way.
def test_a_certificates_dates_are_read(year):
    now = datetime(year, 6, 5, 4, 3, 2, tzinfo=UTC)
    issued = pki.issue(pki.authority("a", now), ["b"], now, timedelta(days=400))
    certificate = x509.load_pem_x509_certificate(issued[0])
    assert metrics.validity(certificate.public_bytes(Encoding.DER)) == (
        certificate.not_valid_before_utc.timestamp(),
        certificate.not_valid_after_utc.timestamp(),
    )


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield logging.getLogger("pilotage.test")
    logging.captureWarnings(False)
    logging.getLogger("pilotage").setLevel(logging.NOTSET)


async def test_a_log_line_is_one_object_with_the_fields_of_its_own_task(log, capsys):
    logs.configure(pod="p")

    async def work(name):
        with logs.about(cluster=name):
            await asyncio.sleep(0)
            log.info("%s\n\u2028\udc80", name)

    await asyncio.gather(work("a"), work("b"))
    log.error("Failed", exc_info=KeyError("cause"))
    lines = list(map(json.loads, capsys.readouterr().err.splitlines()))
    assert all(datetime.fromisoformat(line.pop("time")).tzinfo == UTC for line in lines)
    common = {"logger": "pilotage.test", "pod": "p"}
    assert lines == [
        *(common | {"level": "info", "message": f"{name}\n\u2028\udc80", "cluster": name} for name in "ab"),
        common | {"level": "error", "message": "Failed", "exception": "KeyError: 'cause'"},
    ]


def test_a_terminal_gets_text(log, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    logs.configure()
    with logs.about(cluster="a"):
        log.info("Done")
    assert capsys.readouterr().err.endswith(" INFO pilotage.test: Done cluster=a\n")
