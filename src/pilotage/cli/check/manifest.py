"""Read YAML and JSON as kubectl does, and remember the line of every value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_VALUES = 200_000  # In one document, with its aliases expanded.

# kubectl's YAML is 1.1, but with no dates, no base 60, and floats that need no dot.
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[oO]?[0-7]{1,22}|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))

FieldPath = tuple[str | int, ...]


class UnreadableManifest(Exception):
    """The content is not YAML that kubectl would accept."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class YamlNode:
    """A value in a document, with the line that it is on."""

    value: Any  # A scalar, a list of nodes, or a dict of nodes.
    line: int
    text: str = ""  # A scalar as it was typed.
    weight: int = 1  # How many values it holds, with aliases expanded.
    depth: int = 0
    repeats: tuple[tuple[str, int], ...] = ()  # Keys given more than once, and their earlier lines.

    @property
    def children(self) -> dict[Any, "YamlNode"]:
        if isinstance(self.value, list):
            return dict(enumerate(self.value))
        return self.value if isinstance(self.value, dict) else {}

    def plain(self) -> Any:
        """Return the value as ordinary dicts, lists and scalars."""
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        return [child.plain() for child in self.value] if isinstance(self.value, list) else self.value

    def nearest(self, path: Sequence[str | int]) -> "YamlNode":
        """Return the node at `path`, or the last one that exists on the way there."""
        child = self.children.get(path[0]) if path else None
        return child.nearest(path[1:]) if child else self

    def walk(self, path: FieldPath = ()) -> Iterator[tuple[FieldPath, "YamlNode"]]:
        """Yield this node and every one below it, with their paths."""
        yield path, self
        for key, child in self.children.items():
            yield from child.walk((*path, key))


def documents(content: bytes) -> Iterator[YamlNode]:
    """Yield each document that is not empty."""
    try:
        events = yaml.parse(content, yaml.CSafeLoader)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = _Builder(events).node(next(events), 0)
                if node.value is not None:
                    yield node
    except yaml.MarkedYAMLError as error:
        raise UnreadableManifest(*_explained(error)) from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise UnreadableManifest(line, f"this is not text in UTF-8 or UTF-16: {error.reason}") from error


def _explained(error: yaml.MarkedYAMLError) -> tuple[int, str]:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    begun = error.context_mark.line + 1 if error.context_mark else line
    context = f" {error.context} that begins on line {begun}" if begun != line else ""
    hint = " (a tab, ` or @?)" if "cannot start any token" in str(error.problem) else ""
    return line, f"this is not valid YAML: {error.problem}{context}{hint}"


def scalar(text: str) -> Any:
    """Return the value that an unquoted scalar has once kubectl has converted it to JSON."""
    if text in _WORDS:
        return _WORDS[text]
    digits = text if text.startswith("_") else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.match(r"[-+]?0[0-7]", digits) else 0)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


class _Builder:
    """Builds one document's nodes from the parser's events.

    An alias shares its anchor's node, so a "billion laughs" document is measured and never expanded.
    """

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, YamlNode] = {}

    def node(self, event: Any, level: int) -> YamlNode:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                # It is not named, since it may be a password that begins with * and lacks its quotes.
                raise UnreadableManifest(line, "this alias (*) has no complete anchor before it")
            return replace(self._anchors[event.anchor], line=line)
        is_scalar = isinstance(event, yaml.ScalarEvent)
        node = _scalar(event, line) if is_scalar else self._collection(event, line, level)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, line: int, level: int) -> YamlNode:
        parts = []
        weight = 1
        depth = 0
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            if level + depth > MAX_DEPTH:
                raise UnreadableManifest(line, f"this is nested more than {MAX_DEPTH} levels deep")
            part = self.node(event, level + 1)
            parts.append(part)
            weight += part.weight
            depth = max(depth, part.depth + 1)
            if weight > MAX_VALUES:
                raise UnreadableManifest(
                    part.line, f"this document expands to more than {MAX_VALUES:,} values"
                )
        if level + depth > MAX_DEPTH:
            raise UnreadableManifest(line, f"this is nested more than {MAX_DEPTH} levels deep")
        node = YamlNode(parts, line, weight=weight, depth=depth)
        return _mapping(node) if isinstance(start, yaml.MappingStartEvent) else node


def _scalar(event: Any, line: int) -> YamlNode:
    may_be_typed = event.tag in _TYPED if event.tag else event.implicit[0]  # Untagged: only if unquoted.
    if not may_be_typed:
        return YamlNode(event.value, line, event.value)
    if _NOT_FINITE.fullmatch(event.value):
        raise UnreadableManifest(
            line, f"{event.value} is not a number that Kubernetes can hold: put it in quotes"
        )
    return YamlNode(scalar(event.value), line, event.value)


def _mapping(pairs: YamlNode) -> YamlNode:
    """Turn a node of alternating keys and values into a mapping, applying `<<` merges."""
    fields: dict[str, YamlNode] = {}
    lines: dict[str, int] = {}
    repeats = []
    for key, value in zip(pairs.value[::2], pairs.value[1::2], strict=True):
        if key.value == "<<":
            fields |= _merged(value)
            continue
        if key.value is None or isinstance(key.value, list | dict):
            raise UnreadableManifest(
                key.line, "a key must be a word (is this a template that was not rendered?)"
            )
        name = str(key.value).lower() if isinstance(key.value, bool) else str(key.value)
        if name in lines:
            repeats.append((name, lines[name]))
        lines[name] = key.line
        fields[name] = replace(value, line=key.line)
    return replace(pairs, value=fields, repeats=tuple(repeats))


def _merged(node: YamlNode) -> dict[str, YamlNode]:
    sources = node.value if isinstance(node.value, list) else [node]
    if not all(isinstance(source.value, dict) for source in sources):
        raise UnreadableManifest(node.line, "<< takes a mapping, or a list of mappings")
    return {key: value for source in reversed(sources) for key, value in source.value.items()}
