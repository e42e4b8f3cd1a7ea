"""Runs `fromBackup.check` on a restored cluster: a search of every index, and then the user's own."""

from collections.abc import Iterable

from pilotage.api.schema import Json
from pilotage.engines.search import check_query
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.errors import Refusal

TIMEOUT = 600.0
# An index that a lifecycle policy has deleted or closed since it was restored is passed over.
_EVERY_SHARD = [("size", "1"), ("track_total_hits", "true"), ("ignore_unavailable", "true")]
_BLOCKED = "blocked by"  # The index had a block on reads when it was backed up.


async def run(api: Api, indices: Iterable[str], query: str) -> None:
    """Raise a Refusal that names the first check that fails."""
    for index in sorted(indices):
        try:
            await _search(api, check_query.search(index, _EVERY_SHARD), f"The check of the index {index}")
        except Refusal as refusal:
            if _BLOCKED not in str(refusal):
                raise
    if query:
        hits = (await _search(api, check_query.path(query), "The check's query")).get("hits", {})
        if not hits.get("hits") and not hits.get("total", {}).get("value"):
            raise Refusal("The check's query has no hit.")


async def _search(api: Api, path: str, what: str) -> Json:
    """Return the answer to a search that every shard has answered."""
    try:
        answer: Json = await api.call("GET", path, timeout=TIMEOUT)
    except Error as error:
        if error.transient:
            raise
        raise Refusal(f"{what} failed: {str(error).rstrip('.')}.") from None
    shards = answer["_shards"]
    if answer.get("timed_out"):
        raise Refusal(f"{what} timed out.")
    if shards["successful"] < shards["total"]:
        causes = (failure["reason"].get("reason") for failure in shards.get("failures", ()))
        cause = next(filter(None, causes), "they do not answer")[:300].rstrip(".")
        raise Refusal(
            f"{what} failed on {shards['total'] - shards['successful']} of {shards['total']} shards: {cause}."
        )
    return answer
