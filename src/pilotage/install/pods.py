"""Explains from a pod's status why it does not run."""

from pilotage.api.schema import Json

STARTING = ("ContainerCreating", "PodInitializing")


def obstacle(pod: Json) -> str:
    """Return what keeps a pod from starting, or an empty string if it only needs time."""
    status = pod.get("status", {})
    if status.get("phase") == "Failed":
        return f"it has failed: {status.get('message', 'its container ended')}"
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return f"it cannot be scheduled: {condition.get('message', '')}"
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        state = container["state"]
        if (waiting := state.get("waiting")) and waiting.get("reason") not in STARTING:
            return f"{waiting.get('reason')}: {waiting.get('message', '')}"
        if code := state.get("terminated", {}).get("exitCode"):
            return f"its container {container['name']} exited with status {code}"
    return ""
