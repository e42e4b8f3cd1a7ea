"""The lab's sites, and one namespace on each that may use them."""

import contextlib
import dataclasses
import itertools
import json

import yaml

from pilotage.api.federation import RESOURCE, SITE
from pilotage.api.schema import API_VERSION
from pilotage.engines.mysql.login import Login
from pilotage.lab import control, layout
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until

SITES = ("site1", "site2", "site3")


@contextlib.contextmanager
def namespace(*images):
    if images or len(layout.started()) < len(SITES):
        control.up(images, sites=len(SITES))
    with contextlib.ExitStack() as stack:
        name = stack.enter_context(kube.namespace())
        for site in SITES[1:]:
            with kube.on(site):
                stack.enter_context(kube.namespace(name))
        for site in SITES:
            allowed = ",".join([*kube.get(SITE, "", site)["spec"]["namespaces"], name])
            kube.pilotage("site", "join", site, "--site-context", site, "--namespaces", allowed)
        yield name
        kube.kubectl("-n", name, "delete", "federatedresources", "--all", "--timeout=60s")


class At:
    """Wraps any object of the harness so that it acts on one site."""

    def __init__(self, site, target):
        self._site, self._target = site, target

    def __getattr__(self, name):
        with kube.on(self._site):
            found = getattr(self._target, name)

        def call(*arguments, **options):
            with kube.on(self._site):
                result = found(*arguments, **options)
            return self if result is self._target else result

        return call if callable(found) else found


class Federated:
    def __init__(self, namespace, name):
        self.namespace, self.name = namespace, name

    def apply(self, example=None, **spec):
        """Apply the FederatedResource, with an example's resource as its template if one is given."""
        if example:
            template = yaml.safe_load(example.read_text())
            spec["template"] = template | {"metadata": {}, "spec": template["spec"] | spec["template"]}
        body = {
            "apiVersion": API_VERSION,
            "kind": RESOURCE.name,
            "metadata": {"name": self.name},
            "spec": spec,
        }
        kube.kubectl("-n", self.namespace, "apply", "-f-", stdin=json.dumps(body))
        return self

    def change(self, **spec):
        kube.patch(RESOURCE, self.namespace, self.name, {"spec": spec})
        return self

    @property
    def status(self):
        """The status, which is empty unless it is about the present spec."""
        body = kube.get(RESOURCE, self.namespace, self.name)
        status = body.get("status", {})
        return status if status.get("observedGeneration") == body["metadata"]["generation"] else {}

    def rows(self, field):
        return {site["name"]: site.get(field, 0) for site in self.status.get("sites", ())}

    def wait_until(self, field, timeout=180, **expected):
        until(
            lambda: expected.items() <= self.rows(field).items(),
            lambda: f"{expected}: {self.status}",
            timeout,
        )
        return self

    def wait_healthy(self, timeout=300):
        def healthy():
            return any(
                condition["type"] == "Healthy" and condition["status"] == "True"
                for condition in self.status.get("conditions", ())
            )

        until(healthy, lambda: f"Healthy: {self.status}", timeout)
        return self


def roaming(login, *addresses):
    """A MySQL login that tries these addresses in turn, as an application that knows every site would."""
    turns = itertools.cycle(addresses)

    class Roaming(Login):
        def dial(self, address, timeout):
            return super().dial(next(turns), timeout)

    return Roaming(**{field.name: getattr(login, field.name) for field in dataclasses.fields(login)})
