"""The Kubernetes cluster's DNS domain, which the kubelet writes into a pod's resolver settings."""

from pathlib import Path

RESOLVER_SETTINGS = Path("/etc/resolv.conf")


def read() -> str:
    """Return the domain, or "" if the search list does not begin with the kubelet's three entries.

    Those are NAMESPACE.svc.DOMAIN, svc.DOMAIN and DOMAIN.
    """
    try:
        lines = RESOLVER_SETTINGS.read_text().splitlines()
    except OSError:
        return ""
    for line in lines:
        match line.lower().split():
            case ["search", own, services, domain, *_] if services == f"svc.{domain}" and own.endswith(
                f".{services}"
            ):
                return domain.removesuffix(".")
    return ""
