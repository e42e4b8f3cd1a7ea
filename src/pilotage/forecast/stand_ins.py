"""Secrets that stand in for real ones in a forecast, which so needs none of the cluster's keys or passwords."""

from collections.abc import Iterable

from pilotage.api import meta, units
from pilotage.api.cluster import Cluster, with_time
from pilotage.api.restore import Restore
from pilotage.api.schema import Json
from pilotage.cluster.security import identity
from pilotage.kube import secrets

_FILLER = b"stand-in" * 4  # Long enough for a seed.


def identity_like(real: Json) -> Json:
    """Return an identity Secret that says what the real one does, with another CA and no rotation under way."""
    values = secrets.values(real)
    kept = {key: values[key] for key in ("format",) if key in values}
    seed = {identity.SEED: _FILLER} if identity.SEED in values else {}
    metadata = real["metadata"]
    annotations = {
        key: value for key, value in metadata.get("annotations", {}).items() if key != meta.ROTATION
    }
    return {
        "metadata": metadata | {"annotations": annotations},
        "data": secrets.data(identity.new_authority("forecast") | kept | seed),
    }


def identity_from_status(metadata: Json, cluster: Cluster | None, reported: Iterable[str]) -> Json:
    """Return the identity Secret that a cluster's status and its members' `reported` versions imply."""
    versions = [*reported, cluster.status.version if cluster and cluster.status.phase != "Creating" else ""]
    annotations = {identity.VERSION: max(versions, key=units.version)}
    values = identity.new_authority("forecast")
    if not cluster or getattr(cluster.status, "tls_by_default", True):
        annotations[identity.TLS_BY_DEFAULT] = "true"
    if cluster and cluster.spec.trust_secret:
        annotations[identity.TRUST] = cluster.spec.trust_secret
        values[identity.SEED] = _FILLER
    if cluster and (wanted := cluster.spec.from_backup):
        done = cluster.status.phase != "Creating"
        annotations |= Restore(owner=cluster.metadata.uid, wanted=with_time(wanted), done=done).annotations
    return {"metadata": metadata | {"annotations": annotations}, "data": secrets.data(values)}


def usable(name: str, password_keys: Iterable[str]) -> Json:
    """Return a Secret that will do as a passwordSecret with these keys, a serverSecret or a trustSecret."""
    values = identity.new_authority("forecast")
    values |= {"tls.crt": values["ca.crt"], "tls.key": values["ca.key"], identity.SEED: _FILLER}
    return {"metadata": {"name": name}, "data": secrets.data(values | dict.fromkeys(password_keys, _FILLER))}
