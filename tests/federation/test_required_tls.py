"""The sites of a federated MySQL cluster agree on whether clients need TLS."""

import pytest

from tests.federation.scene import MYSQL, MySQLSite, Scene


class NewSite(MySQLSite):
    """A site whose copy was created by a release that requires TLS by default."""

    def step(self, sites):
        super().step(sites)
        if self.copy:
            self.patch({"status": {"tlsByDefault": True}}, "status")


def joined(first, **spec):
    scene = Scene(placement={"sites": ["a"]}, template=MYSQL | {"spec": MYSQL["spec"] | spec})
    scene.sites = {"a": first("a"), "b": NewSite("b"), "c": NewSite("c")}
    scene.settle().spec["placement"] = {"sites": ["a", "b"]}
    return scene.settle()


def test_a_site_that_joins_an_old_cluster_admits_plain_clients_and_goes_on_alone():
    scene, admitting = joined(MySQLSite, tls={"duration": "1h"}), {"duration": "1h", "required": False}
    assert scene.per_site("tls") == [{"duration": "1h"}, admitting, None]
    scene.spec |= {"primarySite": "b", "placement": {"sites": ["b"]}}
    assert scene.settle().per_site("tls") == [None, admitting, None]


@pytest.mark.parametrize(("first", "spec"), [(NewSite, {}), (MySQLSite, {"tls": {"required": True}})])
def test_otherwise_the_template_decides(first, spec):
    assert joined(first, **spec).per_site("tls")[:2] == [spec.get("tls")] * 2
