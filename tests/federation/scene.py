"""The hub's real decisions, over fake sites that do as they are told one step later."""

from datetime import UTC, datetime

import msgspec

from pilotage.api import mysql
from pilotage.api.federation import FederatedResource
from pilotage.api.schema import as_json
from pilotage.cli import engines
from pilotage.controller.result import Wait
from pilotage.federation import rollout, templates
from pilotage.federation.view import FederationView, SiteView
from tests.kube.store import Store, plain

MYSQL = {
    "apiVersion": "pilotage.dev/v1alpha1",
    "kind": "MySQLCluster",
    "spec": {"version": "8.4", "port": 3306},
}


class MySQLSite:
    """A fake of what a site's own operator does with the copy of a MySQLCluster."""

    def __init__(self, name, store=None):
        self.name, self.store, self.cut, self.request = name, store or Store("ns"), False, None
        self.source, self.epoch, self.closed = None, 0, False
        self.store.observers.append(self._start_new_copy)

    def _start_new_copy(self, kind, event, body, by):
        if (kind, event) == (mysql.KIND, "ADDED"):
            self.source, self.epoch, self.closed = None, 0, "replicaOf" in body["spec"]

    @property
    def copy(self):
        return self.store.get(mysql.KIND, "db")

    @property
    def writable(self):
        return self.copy is not None and not self.closed

    def promote(self):
        self.epoch, self.source, self.closed = max(self.epoch, self.source["epoch"]) + 1, None, False

    def patch(self, body, subresource=""):
        """Apply a merge patch to the copy."""
        self.store.patch(mysql.KIND, "db", body, subresource)

    def step(self, sites):
        if not self.copy:
            return
        wanted = self.copy["spec"].get("replicaOf")
        if self.source:
            self.closed = True
        if wanted and wanted["epoch"] >= self.epoch:
            self.source = wanted
        if self.request and self.source and self.request["epoch"] == self.source["epoch"]:
            origin = sites[self.source["host"]]
            if origin.closed and not (origin.cut or self.cut):
                self.promote()
        role = "Writable"
        if self.source:
            role = "Following" if self.closed else "Closing"
        well = str(self.copy["spec"]["version"] != "bad" and role != "Closing")
        seen = {"status": well, "reason": "R", "observedGeneration": self.copy["metadata"]["generation"]}
        epoch = (self.source or {}).get("epoch", self.epoch)
        status = {
            "clusterID": self.name,
            "replication": {"role": role, "epoch": epoch, "address": self.name},
            "conditions": [seen | {"type": name} for name in ("Ready", "Healthy")],
        }
        self.patch({"status": status}, "status")


class Scene:
    """One FederatedResource on the sites a, b and c."""

    def __init__(self, **spec):
        self.sites = {name: MySQLSite(name) for name in "abc"}
        self.spec = {"template": MYSQL, "placement": {"sites": list("abc")}, "primarySite": "a"} | spec
        self.status, self.known, self.invalid, self._specs = {}, True, None, []

    def decide(self, acts=True):
        """Run one reconciliation. With `acts` false, the hub dies right after it has written its status."""
        if self._specs[-1:] != [repr(self.spec)]:
            self._specs.append(repr(self.spec))
        body = {
            "metadata": {"name": "db", "namespace": "ns", "uid": "u", "generation": len(self._specs)},
            "spec": self.spec,
            "status": self.status,
        }
        resource = msgspec.convert(body, FederatedResource)
        views = {
            name: SiteView(
                namespaces=("ns",),
                known=self.known,
                away=Wait("SiteUnreachable", "") if site.cut else None,
                copy=None if site.cut or not self.known else site.copy,
            )
            for name, site in self.sites.items()
        }
        view = FederationView(resource=resource, sites=views, now=datetime(2030, 1, 1, tzinfo=UTC))
        decision = rollout.decide(
            view, templates.adapter_for(self.spec["template"], engines.adapters()), self.invalid
        )
        self.status = as_json(decision.status)
        assert not any(self.sites[name].cut for name in (*decision.copies, *decision.removals))
        if acts:
            for name, copy in decision.copies.items():
                self.sites[name].store.apply(mysql.KIND, plain(copy))
            for name in decision.removals:
                self.sites[name] = MySQLSite(name)
            if decision.request:
                self.sites[decision.request[0]].request = decision.request[1]["spec"]["promote"]
        return decision

    def settle(self):
        for _ in range(25):
            self.decide()
            for site in self.sites.values():
                site.step(self.sites)
        return self

    @property
    def writable(self):
        return [name for name, site in self.sites.items() if site.writable]

    def per_site(self, field):
        """Return this field of each site's spec, or None for a site without a copy."""
        return [site.copy and site.copy["spec"].get(field) for site in self.sites.values()]

    @property
    def reason(self):
        return self.status["conditions"][1]["reason"]
