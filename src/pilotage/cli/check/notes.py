"""What `pilotage check` says about a valid resource whose effect depends on what a store holds."""

from collections.abc import Iterator

from pilotage.api.schema import Json


def of(body: Json) -> Iterator[str]:
    """Yield the ends of sentences about one resource."""
    wanted = body["spec"].get("fromBackup")
    if not wanted:
        return
    if not wanted.get("orCreate"):
        yield "is restored from a backup, and waits if there is none. It never starts empty: see fromBackup.orCreate."
        return
    source = wanted.get("cluster")
    whose = f"{source['namespace']}/{source['name']}" if source else "a cluster of its own namespace and name"
    yield (
        f"is restored from the latest backup of {whose} in the store {wanted['store']}. "
        "It STARTS EMPTY if that store answers and has none, and waits if the store does not answer."
    )
