"""Turns `fromBackup.check.query` into the path of a search, which is all that it may be. No I/O."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pilotage.errors import Refusal

_FORM = re.compile(r"/?(?P<indices>[^/?\s]+)/_search(\?(?P<parameters>.*))?", re.DOTALL)
# These would change the shape of the answer, or leave something open on the server.
_IGNORED = ("filter_path", "format", "rest_total_hits_as_int", "scroll")
_ANSWER = "timed_out,_shards,hits.total,hits.hits._index"


def path(query: str) -> str:
    """Return the path to GET, whose answer holds no document. Raise Refusal if the query is not a search."""
    found = _FORM.fullmatch(query.strip())
    indices = unquote(found["indices"]) if found else ""
    if not found or indices in (".", "..") or (indices.startswith("_") and indices != "_all"):
        raise Refusal("it must be a search, as in `books/_search?q=title:kept`")
    given = parse_qsl(found["parameters"] or "", keep_blank_values=True)
    kept = [(name, value) for name, value in given if name not in _IGNORED]
    return search(indices, kept)


def search(indices: str, parameters: list[tuple[str, str]]) -> str:
    return f"/{quote(indices, safe='*,:')}/_search?{urlencode([*parameters, ('filter_path', _ANSWER)])}"
