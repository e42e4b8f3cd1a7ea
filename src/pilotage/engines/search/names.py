"""The names and ports that both flavours share. `base` is a flavour's base name for a cluster."""

ADMIN = "admin"
PILOT_USER = "pilotage"
HTTP_PORT = 9200
TRANSPORT_PORT = 9300
SERVES = "pilotage.dev/serves"  # The label of the pods that clients reach: all but dedicated masters.

# Attributes of a search node.
ZONE, HOST, POD_UID = "zone", "k8s_node_name", "pod_uid"


def admin_secret(base: str) -> str:
    return f"{base}-admin"
