"""The lab's own services."""

from pilotage.kube import kinds
from pilotage.lab import s3
from tests.e2e.harness import kube


def test_no_part_of_the_object_store_is_redirected_by_its_master():
    """A redirect can set the server spinning: see `s3.SCRIPT`."""
    (pod,) = kube.items(kinds.POD, s3.NAMESPACE)

    def log():
        text = kube.logs(s3.NAMESPACE, pod["metadata"]["name"])
        return "+ client .s3@" in text and text

    assert "redirected to leader" not in kube.until(log, "the gateway to connect")
