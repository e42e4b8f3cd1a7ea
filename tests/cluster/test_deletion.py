"""Deleting a cluster's data, and finding its ID again when the data was retained."""

from pilotage.api import meta
from pilotage.cluster.apply import deletion
from pilotage.cluster.security import identity
from pilotage.kube import kinds
from tests.cluster.parts import NAMING
from tests.kube.fakes import FakeKube


async def test_erasing_takes_pods_before_claims_and_spares_another_clusters_data():
    kube = FakeKube()
    for kind in (kinds.SECRET, kinds.LEASE, kinds.CLAIM, kinds.POD, kinds.STATEFUL_SET):
        kube.store.put(kind, {"metadata": NAMING.retained("ours")})
        kube.store.put(
            kind, {"metadata": {"name": "theirs", "labels": NAMING.labels | {meta.CLUSTER_ID: "z"}}}
        )
    for _ in range(5):
        assert (await deletion.erase(kube, NAMING.key, NAMING.id)).reason == "Deleting"
    assert await deletion.erase(kube, NAMING.key, NAMING.id) is None
    order = ["StatefulSet", "Pod", "PersistentVolumeClaim", "Lease", "Secret"]
    assert kube.writes == [("delete", kind, "ours") for kind in order]


async def test_no_claim_goes_while_a_pod_is_still_stopping():
    kube = FakeKube()
    kube.store.put(kinds.POD, {"metadata": NAMING.retained("pod") | {"deletionTimestamp": "then"}})
    kube.store.put(kinds.CLAIM, {"metadata": NAMING.retained("claim")})
    assert "Pod pod" in (await deletion.erase(kube, NAMING.key, NAMING.id)).message
    assert not kube.writes


async def test_a_manifest_applied_again_takes_back_the_id_on_its_own_volumes():
    kube = FakeKube()
    kube.store.put(kinds.CLAIM, {"metadata": NAMING.retained("claim")})
    assert await identity.find_id(kube, NAMING.key, "") == NAMING.id
    assert await identity.find_id(kube, NAMING.key._replace(name="y"), "") != NAMING.id
