"""What the operator takes from the Kubernetes cluster and the image that it runs in."""

import pytest
from cryptography import x509

from pilotage.cluster.resources.workload import Platform
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import kinds, secrets
from pilotage.operator import cluster_domain
from tests.cluster.operated import Operated

SPEC = {"version": "8.4", "storage": {"size": "1Gi"}}


@pytest.mark.parametrize(
    ("search", "domain"),
    [
        ("ns.svc.cluster.local svc.cluster.local cluster.local ec2.internal", "cluster.local"),
        ("svc.svc.k8s.Example. svc.k8s.Example. k8s.Example.", "k8s.example"),
        ("corp.example svc.corp.example corp.example", ""),
        ("corp.example", ""),
    ],
)
def test_the_domain_is_read_from_the_kubelets_search_list(tmp_path, monkeypatch, search, domain):
    monkeypatch.setattr(cluster_domain, "RESOLVER_SETTINGS", tmp_path / "resolv.conf")
    assert cluster_domain.read() == ""
    cluster_domain.RESOLVER_SETTINGS.write_text(f"nameserver 10.96.0.10\nsearch {search}\noptions ndots:5\n")
    assert cluster_domain.read() == domain


async def names_under(domain):
    cluster = await Operated(MySQL(), SPEC, Platform("pilot:1", domain=domain)).settle()
    pem = secrets.values(cluster.store.get(kinds.SECRET, "x-mysql-tls"))["tls.crt"]
    names = x509.load_pem_x509_certificate(pem).extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )
    return names.value.get_values_for_type(x509.DNSName)


async def test_a_certificate_has_the_full_names_under_the_clusters_domain():
    usual = await names_under("")
    assert await names_under("cluster.local") == usual  # So that an upgrade issues no new one there.
    services = ("x-mysql-primary", "x-mysql-replicas", "x-mysql", "*.x-mysql")
    assert {*await names_under("k8s.example")} == {
        *usual,
        *(f"{name}.ns.svc.k8s.example" for name in services),
    }


async def test_pods_keep_to_the_only_architecture_of_the_pilots_image_with_no_new_revision():
    async def template(architecture):
        spec = SPEC | {"podTemplate": {"spec": {"nodeSelector": {"pool": "db"}}}}
        cluster = await Operated(MySQL(), spec, Platform("pilot:1", architecture=architecture)).settle()
        return cluster.store.get(kinds.STATEFUL_SET, "x-mysql")["spec"]["template"]

    anywhere, pinned = await template(""), await template("arm64")
    assert anywhere["spec"]["nodeSelector"] == {"pool": "db"}
    assert pinned["spec"]["nodeSelector"] == {"pool": "db", "kubernetes.io/arch": "arm64"}
    assert pinned["metadata"] == anywhere["metadata"]
