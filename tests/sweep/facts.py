"""A cluster's objects as lines of PATH=VALUE, which stay the same while nothing but time passes."""

import re

from cryptography import x509

from pilotage.api import meta, pilot
from pilotage.kube import kinds, secrets

KINDS = (kinds.POD, kinds.CLAIM, kinds.SERVICE, kinds.SERVICE_ACCOUNT, kinds.SECRET, kinds.ROLE)
# Pilotage's own bookkeeping, which would show a field that has no other effect; and what Kubernetes draws.
_NO_EFFECT = re.compile(
    r"annotations\.pilotage\.dev/|pilotage\.dev/role|selector\.statefulset|controller-revision-hash"
    r"|nodeName=|volumeName=|nodePort=|kube-api-access|\.revision=|handover\."
)


def lines(prefix, value):
    """Flatten a JSON value into facts that begin with `prefix`."""
    if isinstance(value, dict):
        return {line for key, item in value.items() for line in lines(f"{prefix}.{key}", item)}
    if isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value):
        return {
            line for n, item in enumerate(value) for line in lines(f"{prefix}.{item.get('name', n)}", item)
        }
    line = f"{prefix}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"
    return set() if _NO_EFFECT.search(line) else {line}


def of_cluster(resource, listed):
    """Return the facts of a cluster. `listed` returns the objects of a kind.

    A MySQL pilot's orders stand in for its server, which on the lab is asked as well.
    """
    found = lines("Finalizers", resource["metadata"].get("finalizers", []))
    wanted = (*KINDS, pilot.KIND) if resource["kind"] == "MySQLCluster" else KINDS
    for kind in wanted:
        for body in listed(kind):
            metadata = body["metadata"]
            if metadata.get("labels", {}).get(meta.CLUSTER) == resource["metadata"]["name"]:
                found |= lines(f"{kind.name}/{metadata['name']}", _content(kind, body))
    return found


def _content(kind, body):
    if kind == kinds.SECRET:
        return {
            key: _readable(value) for key, value in secrets.values(body).items() if not key.endswith(".key")
        }
    if kind == kinds.ROLE:
        return {"rules": body.get("rules") or {}}
    shown = {key: body["metadata"].get(key) or {} for key in ("labels", "annotations")}
    return shown | body.get("spec", {}) | {"capacity": body.get("status", {}).get("capacity", {})}


def _readable(value):
    if not value.startswith(b"-----BEGIN CERTIFICATE"):
        return value.decode(errors="replace")
    certificate = x509.load_pem_x509_certificate(value)
    names = (
        extension.value
        for extension in certificate.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
    )
    return {
        "issuer": certificate.issuer.rfc4514_string(),
        "names": [str(name.value) for name in next(names, ())],
        "days": (certificate.not_valid_after_utc - certificate.not_valid_before_utc).days,
    }
