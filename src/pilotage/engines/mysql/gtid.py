"""Sets of MySQL's global transaction IDs, such as `uuid:1-4:tag:1,uuid2:7`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

LARGEST = 2**63 - 2

Source = tuple[str, str]  # A server's UUID, and a tag or "".
Intervals = tuple[tuple[int, int], ...]  # Sorted, inclusive, and not touching.

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INTERVAL = re.compile(r"([0-9]{1,19})(?:-([0-9]{1,19}))?")
_TAG = re.compile(r"[a-z_][a-z0-9_]{0,31}")


class GtidSet:
    """An immutable set. `<=`, `|`, `&` and `-` mean what they do for Python's sets."""

    __slots__ = ("_text", "parts")

    def __init__(self, parts: Mapping[Source, Intervals] | None = None) -> None:
        self.parts: Mapping[Source, Intervals] = parts or {}
        self._text = ""  # Kept once it is made, as each message to the peers has the same few sets.

    @classmethod
    def of(cls, uuid: str, first: int, last: int = 0, tag: str = "") -> "GtidSet":
        """Return the set of one GTID, or of the range from `first` to `last`."""
        return cls({(uuid, tag): ((first, last or first),)})

    @classmethod
    @lru_cache(maxsize=16)  # A pilot reads the same few sets from its server and its peers every second.
    def parse(cls, text: str) -> "GtidSet":
        """Read a set as MySQL prints it, tags and newlines included. Raise ValueError for anything else."""
        found: dict[Source, list[tuple[int, int]]] = {}
        for entry in filter(None, map(str.strip, text.lower().split(","))):
            uuid, *words = map(str.strip, entry.split(":"))
            if not _UUID.fullmatch(uuid):
                raise ValueError(f"{uuid!r} in a GTID set is not a UUID")
            tag = ""
            for word in words:
                match = _INTERVAL.fullmatch(word)
                if match and 1 <= int(match[1]) <= int(match[2] or match[1]) <= LARGEST:
                    found.setdefault((uuid, tag), []).append((int(match[1]), int(match[2] or match[1])))
                elif _TAG.fullmatch(word):
                    tag = word
                else:
                    raise ValueError(f"{word!r} in a GTID set is neither an interval nor a tag")
        return cls({source: _merged(intervals) for source, intervals in found.items()})

    def highest(self, uuid: str, tag: str = "") -> int:
        """Return the highest number under this UUID and tag, or 0."""
        intervals = self.parts.get((uuid, tag))
        return intervals[-1][1] if intervals else 0

    def has(self, uuid: str, number: int, tag: str = "") -> bool:
        return any(first <= number <= last for first, last in self.parts.get((uuid, tag), ()))

    def count(self) -> int:
        return sum(last - first + 1 for intervals in self.parts.values() for first, last in intervals)

    def __iter__(self) -> Iterator["GtidSet"]:
        """Yield each GTID, as a set of one."""
        for (uuid, tag), intervals in sorted(self.parts.items()):
            for first, last in intervals:
                yield from (GtidSet.of(uuid, number, tag=tag) for number in range(first, last + 1))

    def __or__(self, other: "GtidSet") -> "GtidSet":
        if not other:
            return self
        parts = dict(self.parts)
        for source, theirs in other.parts.items():
            mine = parts.get(source)
            parts[source] = theirs if mine is None or mine == theirs else _merged(mine + theirs)
        return GtidSet(parts)

    def __sub__(self, other: "GtidSet") -> "GtidSet":
        parts = {}
        for source, mine in self.parts.items():
            theirs = other.parts.get(source, ())
            if mine != theirs and (left := tuple(_outside(mine, theirs))):
                parts[source] = left
        return GtidSet(parts)

    def __and__(self, other: "GtidSet") -> "GtidSet":
        return self - (self - other)

    def __le__(self, other: "GtidSet") -> bool:
        return not self - other

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GtidSet) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(frozenset(self.parts.items()))

    def __str__(self) -> str:
        self._text = self._text or self._format()
        return self._text

    def _format(self) -> str:
        words: dict[str, list[str]] = {}
        for (uuid, tag), intervals in sorted(self.parts.items()):
            words.setdefault(uuid, [uuid])
            if tag:
                words[uuid].append(tag)
            words[uuid] += (str(first) if first == last else f"{first}-{last}" for first, last in intervals)
        return ",".join(":".join(entry) for entry in words.values())

    def __repr__(self) -> str:
        return f"GtidSet({str(self)!r})"


def _merged(intervals: Iterable[tuple[int, int]]) -> Intervals:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(intervals):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return tuple(joined)


def _outside(intervals: Intervals, holes: Intervals) -> Iterator[tuple[int, int]]:
    """Yield the parts of `intervals` that no hole covers."""
    for first, last in intervals:
        for start, end in holes:
            if start <= last and end >= first:
                if start > first:
                    yield first, start - 1
                first = end + 1
        if first <= last:
            yield first, last
