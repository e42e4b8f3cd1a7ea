"""A federated ring that is restored from a backup."""

from datetime import UTC, datetime

import msgspec

from pilotage.api.federation import FederatedResource
from pilotage.engines.cassandra.federation import Cassandra
from pilotage.federation.view import FederationView, SiteView

SPEC = {"version": "5.0", "nodePools": [{"name": "a", "replicas": 1}], "fromBackup": {"name": "nightly"}}
TEMPLATE = {"apiVersion": "pilotage.dev/v1alpha1", "kind": "CassandraCluster", "spec": SPEC}
POD = {
    "metadata": {"name": "p"},
    "status": {"podIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": "True"}]},
}


def steer(healthy):
    """Steer the sites a and b, when only a has its copy."""
    condition = {"type": "Healthy", "status": str(healthy), "reason": "Restoring", "observedGeneration": 1}
    copy = TEMPLATE | {"metadata": {"name": "db", "generation": 1}, "status": {"conditions": [condition]}}
    body = {"metadata": {"name": "db"}, "spec": {"template": TEMPLATE, "placement": {"sites": ["a", "b"]}}}
    sites = {
        "a": SiteView(namespaces=("",), known=True, copy=copy, pods=(POD,)),
        "b": SiteView(namespaces=("",), known=True),
    }
    view = FederationView(
        resource=msgspec.convert(body, FederatedResource), sites=sites, now=datetime(2030, 1, 1, tzinfo=UTC)
    )
    return Cassandra().steer(view, dict.fromkeys(sites, TEMPLATE))


def test_only_the_founder_is_restored_and_the_next_site_joins_once_it_is_healthy():
    assert steer(healthy=False).holds["b"].reason == "AwaitingTurn"
    steering = steer(healthy=True)
    assert steering.holds == {}
    assert steering.fields == {"b": {"externalSeeds": ["192.0.2.1"], "users": None, "fromBackup": None}}
