"""The decisions of the lab's volume provisioner."""

import pytest

from pilotage.lab import storage


def claim(node="node2", mode="ReadWriteOnce", size="1Gi", has=None):
    annotations = {"volume.kubernetes.io/selected-node": node} if node else {}
    spec = {
        "accessModes": [mode],
        "resources": {"requests": {"storage": size}},
        "storageClassName": "standard",
    }
    return {
        "metadata": {"namespace": "shop", "name": "data", "uid": "1", "annotations": annotations},
        "spec": spec | ({"volumeName": "pvc-1"} if has else {}),
        "status": {"phase": "Bound", "capacity": {"storage": has}} if has else {"phase": "Pending"},
    }


def reach(volume):
    return volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]


def test_a_volume_is_bound_to_its_claim_and_node():
    volume = storage.volume_for(claim(), "Delete")
    assert volume["spec"]["claimRef"] == {"namespace": "shop", "name": "data", "uid": "1"}
    assert reach(volume)["values"] == ["node2"]


def test_a_shared_volume_is_on_every_node():
    assert reach(storage.volume_for(claim(mode="ReadWriteMany"), "Delete"))["operator"] == "Exists"


def test_unscheduled_and_bound_claims_get_no_volume():
    assert storage.volume_for(claim(node=None), "Delete") is None
    assert storage.volume_for(claim(has="1Gi"), "Delete") is None


@pytest.mark.parametrize(("has", "expected"), [(None, None), ("2Gi", None), ("1Gi", "2Gi")])
def test_only_a_bound_claim_that_asks_for_more_grows(has, expected):
    assert storage.new_size(claim(size="2Gi", has=has)) == expected


@pytest.mark.parametrize(
    ("phase", "policy", "ours", "expected"),
    [
        ("Released", "Delete", True, True),
        ("Bound", "Delete", True, False),
        ("Released", "Retain", True, False),
        ("Released", "Delete", False, False),
    ],
)
def test_only_our_released_volumes_are_deleted(phase, policy, ours, expected):
    volume = storage.volume_for(claim(), policy) | {"status": {"phase": phase}}
    if not ours:
        del volume["metadata"]["annotations"]
    assert storage.is_released(volume) is expected
