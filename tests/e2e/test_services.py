"""A Service's options, against a real API server and kube-proxy."""

import pytest

from pilotage.install import host
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.mysql import Cluster

pytestmark = pytest.mark.long
OPTIONS = {
    "type": "LoadBalancer",
    "loadBalancerClass": "example.com/first",
    "loadBalancerSourceRanges": ["192.0.2.0/24"],
    "externalTrafficPolicy": "Local",
    "ipFamilyPolicy": "PreferDualStack",
    "ipFamilies": ["IPv4"],
}


def test_options_are_applied_refused_and_taken_out_with_no_restart(namespace):
    def service():
        return shop.get(kinds.SERVICE, "shop-mysql-primary")

    def change(options, **more):
        return shop.change(services=options and {"primary": options}, **more)

    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    pods, plain = shop.pod_uids(), service()["spec"]
    assert shop.pod(shop.primary)["spec"]["nodeSelector"] == {"kubernetes.io/arch": host.architecture()}
    assert plain["ports"][0]["appProtocol"] == "tcp"
    change(OPTIONS | {"labels": {"team": "a"}}).wait_healthy()
    assert OPTIONS.items() <= service()["spec"].items() and service()["metadata"]["labels"]["team"] == "a"

    change({"loadBalancerClass": "example.com/second"}, config={"max_connections": 77})
    assert "kubectl delete service shop-mysql-primary" in shop.wait_for("ServiceRefused")
    kube.until(lambda: shop.variable(shop.primary, "max_connections") == 77, "the rest of the spec")
    kube.delete(kinds.SERVICE, namespace, "shop-mysql-primary")
    shop.wait_healthy()
    assert service()["spec"]["loadBalancerClass"] == "example.com/second"

    change(None).wait_healthy()
    addresses = dict.fromkeys(("clusterIP", "clusterIPs"))
    assert (
        service()["spec"] | addresses == plain | addresses and "team" not in service()["metadata"]["labels"]
    )
    kube.until(lambda: shop.routed("-primary"), "the Service to take connections")
    assert shop.pod_uids() == pods
