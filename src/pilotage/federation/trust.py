"""What the hub does when it lacks the Secret with the CA and the seed that a database's copies share.

It cannot tell a new resource from one that was restored without its status and Secrets. So it makes a new
Secret only once every site that could have an older one has answered that it has none.
"""

import uuid
from collections.abc import Mapping
from secrets import token_bytes
from typing import NamedTuple

from pilotage.api import meta
from pilotage.api.federation import COPY, REFERENCED, TRUST_ID
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.security import identity
from pilotage.controller.result import Wait
from pilotage.federation.adapters import trust_secret
from pilotage.federation.rollout import placement
from pilotage.federation.view import FederationView
from pilotage.kube import kinds, secrets
from pilotage.kube.client import Kube


class Answer(NamedTuple):
    """What one site has of a resource's trust."""

    secret: Json | None  # Under the trust Secret's name.
    used: bool  # An identity Secret there came from it. That outlives a deleted copy, with its volumes.


async def ask(site: Kube, namespace: str, name: str) -> Answer:
    """Read what a site has of the trust of the resource `name`."""
    wanted = trust_secret(name)
    own, _ = await site.list(kinds.SECRET, namespace, labelSelector=f"{meta.CLUSTER}={name}")
    used = any(
        identity.SEED in secret.get("data", {})
        and secret["metadata"].get("annotations", {}).get(identity.TRUST, wanted) == wanted
        for secret in own
    )
    return Answer(await site.get(kinds.SECRET, namespace, wanted), used)


def suspects(view: FederationView) -> list[str]:
    """Return the sites that may have the Secret: those of the resource, and all that allow its namespace."""
    namespace = view.resource.metadata.namespace
    allowing = (name for name, site in view.sites.items() if namespace in site.namespaces)
    return sorted({*allowing, *_members(view)})


def recover(view: FederationView, answers: Mapping[str, Answer]) -> Json | Wait:
    """Return the Secret to create on the hub, or why there can be none yet.

    `answers` has each site that answered. The Secret is taken back only from
    the resource's own sites, since any other could offer a CA of its choice; and only if all of them agree,
    since one that was cut off may have missed a rotation.
    """
    name, members = trust_secret(view.name), _members(view)
    held = {
        site: secret
        for site, (secret, _) in sorted(answers.items())
        if secret and (view.copy(site) or secret["metadata"].get("labels", {}).get(COPY) == REFERENCED)
    }
    offers = [secret for site, secret in held.items() if site in members]
    silent = [site for site in suspects(view) if site not in answers and (site in members or not offers)]
    if silent:
        return _wait(
            name,
            f"{', '.join(silent)} cannot be asked for it",
            "Wait, or if the database is new, create the Secret.",
        )
    if any(offer.get("data") != offers[0].get("data") for offer in offers):
        holders = ", ".join(site for site in held if site in members)
        return _wait(name, f"{holders} have different ones", "Copy the right one to the hub.")
    if offers:
        return _secret(view, offers[0].get("data", {}), trust_id(offers[0]))
    if held:
        advice = "Copy it to the hub, or delete it there."
        return _wait(name, f"only {', '.join(held)} has one, and the resource is not placed there", advice)
    if running := [site for site in sorted(answers) if answers[site].used or _uses(view.copy(site), name)]:
        advice = "Create it from the keys ca.crt, ca.key and seed of that cluster's identity Secret."
        return _wait(name, f"no site has it, though a cluster on {running[0]} was made with it", advice)
    data = secrets.data(identity.new_authority(view.name) | {identity.SEED: token_bytes(32)})
    return _secret(view, data, str(uuid.uuid4()))


def trust_id(secret: Json) -> str:
    """Return the ID that the hub gave a trust Secret as it made it, or "". A rotation keeps the ID."""
    return str(secret["metadata"].get("annotations", {}).get(TRUST_ID, ""))


def _members(view: FederationView) -> set[str]:
    """Return the sites on which the resource is placed, or has a copy."""
    occupied = (row.name for row in view.resource.status.sites if row.occupied and row.name in view.sites)
    return {*placement(view), *occupied, *filter(view.copy, view.sites)}


def _uses(copy: Json | None, name: str) -> bool:
    return copy is not None and copy["spec"].get("trustSecret") == name


def _secret(view: FederationView, data: Json, made_as: str) -> Json:
    metadata: Json = {"name": trust_secret(view.name), "namespace": view.resource.metadata.namespace}
    return {"metadata": metadata | ({"annotations": {TRUST_ID: made_as}} if made_as else {}), "data": data}


def _wait(name: str, cause: str, advice: str) -> Wait:
    return Wait(
        Reason.TRUST_SECRET_MISSING,
        f"No copy is created, since the hub lacks the Secret {name}, and {cause}. {advice}",
    )
