"""The size of a step, and the reports on which none is taken."""

from datetime import UTC, datetime

import msgspec
import pytest

from pilotage.api.cluster import Storage
from pilotage.api.pilot import Pilot
from pilotage.api.stored import TooNew
from pilotage.cluster import validation
from pilotage.cluster.plan import growth, volume_sizes
from pilotage.cluster.plan.volume_sizes import GI, Request
from pilotage.cluster.status import growth_condition
from pilotage.cluster.view import Member
from pilotage.kube.views import Claim, Pod
from tests.cluster import parts


def claim(annotation="", conditions=(), asked="100Gi"):
    body = {
        "metadata": {"name": "data-x", "annotations": {volume_sizes.REQUEST_ANNOTATION: annotation}},
        "spec": {"resources": {"requests": {"storage": asked}}},
        "status": {"phase": "Bound", "capacity": {"storage": "100Gi"}, "conditions": conditions},
    }
    return msgspec.convert(body, Claim)


def volume(used, size=100, hourly=0, ceiling="1Ti", last=None, disk=0, pod="pod", **of_claim):
    """Return a volume whose claim has 100Gi. The figures are in GiB."""
    use = {"size": size * GI, "used": used * GI, "hourly": hourly * GI}
    body = {
        "metadata": {"name": "x"},
        "spec": {"clusterID": "id", "tls": {"name": "", "revision": ""}},
        "status": {"podUID": "pod", "volume": use, "ailments": {"disk": disk}},
    }
    member = Member(
        name="x",
        pod=msgspec.convert({"metadata": {"name": "x", "uid": pod}}, Pod),
        pilot=msgspec.convert(body, Pilot),
    )
    pool = parts.pool(storage=Storage(size="100Gi", max_size=ceiling))
    return growth.Volume(pool, member, claim(**of_claim), last or Request(), 100 * GI)


@pytest.mark.parametrize(
    ("given", "size"),
    [
        ({"used": 69}, 0),
        ({"used": 70}, 150),
        ({"used": 10, "disk": 100}, 150),  # No inode is free.
        ({"used": 70, "hourly": 10}, 205),
        ({"used": 70, "hourly": 500}, 300),
        ({"used": 70, "ceiling": "120Gi"}, 120),
        ({"used": 70, "ceiling": "160Gi"}, 160),
        ({"used": 99, "ceiling": "100Gi"}, 0),
        ({"used": 99, "ceiling": "50Gi"}, 0),
        ({"used": 99, "ceiling": ""}, 0),
        ({"used": 99, "asked": "150Gi"}, 0),
        ({"used": 99, "pod": "later"}, 0),
        ({"used": 60, "size": 66}, 0),
        ({"used": 900, "size": 1000}, 0),
        ({"used": 80, "size": 90, "last": Request(file_system=90 * GI)}, 0),
        ({"used": 80, "size": 90, "last": Request(file_system=60 * GI)}, 150),
    ],
    ids=str,
)
def test_the_size_to_ask_for(given, size):
    assert volume(**given).wanted == size * GI


@pytest.mark.parametrize(
    ("condition", "minute", "reason", "words"),
    [
        ("Resizing", 9, "VolumeGrowing", "growing to 150Gi"),
        ("Resizing", 10, "GrowthDelayed", "one change in several hours"),
        ("FileSystemResizePending", 10, "GrowthDelayed", "delete the pod x"),
        ("ControllerResizeError", 0, "GrowthDelayed", "The provider says: wait 6 hours."),
    ],
)
def test_how_a_resize_stands(condition, minute, reason, words):
    found = volume(
        70,
        asked="150Gi",
        last=Request(size=150 * GI, time="2030-01-01T00:00:00Z"),
        conditions=[{"type": condition, "status": "True", "message": "wait 6 hours"}],
    )
    finding = growth_condition._of_volume(found, datetime(2030, 1, 1, 0, minute, tzinfo=UTC))
    assert finding.reason == reason and words in finding.message


def test_a_damaged_annotation_is_ignored_and_a_later_format_is_refused():
    assert volume_sizes.last_request(claim("{")) == Request()
    with pytest.raises(TooNew, match="claim data-x has format 2"):
        volume_sizes.last_request(claim('{"format": 2}'))


@pytest.mark.parametrize("text", ["768Mi", "3Gi", "10G", "1500M", "1234567891"])
def test_a_size_is_written_as_a_user_would(text):
    assert volume_sizes.as_quantity(volume_sizes.in_bytes(text)) == text


def test_a_ceiling_below_the_size_is_invalid():
    [problem] = validation.storage(("storage",), Storage(size="2Gi", max_size="2G"))
    assert str(problem) == "storage.maxSize: 2G is less than size: give at least 2Gi"
    assert not list(validation.storage(("storage",), Storage(size="2Gi", max_size="2048Mi")))
