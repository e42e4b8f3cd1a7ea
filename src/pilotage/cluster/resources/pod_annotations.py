"""The annotations by which service meshes and the cluster autoscaler treat a database pod rightly.

They do nothing where those are not installed.
"""

import json
from collections.abc import Iterable, Mapping

from pilotage.api.pod import PEER_PORT
from pilotage.cluster.engine import Server

# A pilot needs the API from its first moment to its last, when it hands over. A native sidecar starts before
# it and ends after it. An Istio that has none is asked to come as near to that as it can.
_ISTIO_CONFIG = {
    "holdApplicationUntilProxyStarts": True,
    "proxyMetadata": {"EXIT_ON_ZERO_ACTIVE_CONNECTIONS": "true"},
}
_DEFAULTS = {
    "sidecar.istio.io/nativeSidecar": "true",
    "proxy.istio.io/config": json.dumps(_ISTIO_CONFIG),
    "config.alpha.linkerd.io/proxy-enable-native-sidecar": "true",  # Later releases still take this name.
}
_BYPASSED_PORTS = (
    "traffic.sidecar.istio.io/excludeInboundPorts",
    "traffic.sidecar.istio.io/excludeOutboundPorts",
    "config.linkerd.io/skip-inbound-ports",
    "config.linkerd.io/skip-outbound-ports",
)
_OPAQUE_PORTS = "config.linkerd.io/opaque-ports"
_DISPOSABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"


def with_defaults(
    theirs: Mapping[str, str], server: Server, scratch_volumes: Iterable[str]
) -> dict[str, str]:
    """Return a user's annotations over ours. Where both have a list of ports or volumes, it gets the entries of both.

    The ports between members go around the proxy: they have TLS of their own, and are in no Service, so a
    mesh could not route them. The clients' port stays in the mesh, under its policies.
    """
    internal = [str(port) for port in (PEER_PORT, *server.member_ports)]
    lists = dict.fromkeys(_BYPASSED_PORTS, internal)
    lists |= {_OPAQUE_PORTS: [str(server.port)], _DISPOSABLE_VOLUMES: list(scratch_volumes)}
    joined = {
        key: ",".join(dict.fromkeys([*theirs.get(key, "").replace(",", " ").split(), *entries]))
        for key, entries in lists.items()
    }
    return _DEFAULTS | dict(theirs) | joined
