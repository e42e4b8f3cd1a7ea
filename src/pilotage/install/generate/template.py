"""Turning an object that was built from sample values into a Helm template."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pilotage.api.schema import Json


@dataclass(frozen=True)
class Placeholder:
    """A sample value and the Helm expression that replaces it.

    With a `condition`, the entry that holds the sample is rendered only when that is true.
    """

    sample: Any
    expression: str
    condition: str = ""


def optional(sample: Any, expression: str) -> Placeholder:
    """Return a placeholder whose entry is left out when its expression is empty."""
    return Placeholder(sample, expression, expression)


class Template:
    """Renders an object as YAML, with Helm expressions in place of the placeholders' samples."""

    def __init__(self, placeholders: Sequence[Placeholder]) -> None:
        self._placeholders = placeholders

    def render(self, body: Json) -> str:
        return "".join(f"{line}\n" for line in self._entries(body, ""))

    def _entries(self, node: dict[str, Any] | list[Any], indent: str, ensured: str = "") -> Iterator[str]:
        """Yield the lines of a map or list.

        `ensured` is the condition of the enclosing `if`, which is not repeated.
        """
        pairs = (
            [(f"{_scalar(k)}:", v) for k, v in node.items()]
            if isinstance(node, dict)
            else [("-", v) for v in node]
        )
        for lead, value in pairs:
            condition = self._condition(value)
            lines = list(self._entry(lead, value, indent, condition or ensured))
            if condition and condition != ensured:
                lines = [f"{indent}{{{{- if {condition} }}}}", *lines, f"{indent}{{{{- end }}}}"]
            yield from lines

    def _entry(self, lead: str, value: Any, indent: str, ensured: str) -> Iterator[str]:
        if placeholder := self._exact_match(value):
            yield f"{indent}{lead} {{{{ toJson ({placeholder.expression}) }}}}"
        elif isinstance(value, str) and (placeholder := self._substring_match(value)):
            pattern = json.dumps(value.replace("%", "%%").replace(placeholder.sample, "%s", 1))
            yield f"{indent}{lead} {{{{ printf {pattern} ({placeholder.expression}) | toJson }}}}"
        elif value and isinstance(value, dict | list):
            first, *rest = self._entries(value, f"{indent}  ", ensured)
            if lead == "-" and not first.lstrip().startswith("{{-"):
                yield f"{indent}- {first.lstrip()}"
            else:
                yield from (f"{indent}{lead}", first)
            yield from rest
        else:
            yield f"{indent}{lead} {_scalar(value)}"

    def _exact_match(self, value: Any) -> Placeholder | None:
        return next((placeholder for placeholder in self._placeholders if placeholder.sample == value), None)

    def _substring_match(self, text: str) -> Placeholder | None:
        return next(
            (
                placeholder
                for placeholder in self._placeholders
                if isinstance(placeholder.sample, str) and placeholder.sample in text
            ),
            None,
        )

    def _condition(self, value: Any) -> str:
        """Return the Helm condition under which `value` is rendered, or an empty string for always.

        A map or list whose entries are all conditional is left out when none of them is rendered.
        """
        if placeholder := self._exact_match(value) or (
            self._substring_match(value) if isinstance(value, str) else None
        ):
            return placeholder.condition
        if not isinstance(value, dict | list):
            return ""
        children = value.values() if isinstance(value, dict) else value
        conditions = list(dict.fromkeys(map(self._condition, children)))
        if not conditions or "" in conditions:
            return ""
        return (
            conditions[0]
            if len(conditions) == 1
            else f"or {' '.join(f'({condition})' for condition in conditions)}"
        )


def _scalar(value: Any) -> str:
    """Return a scalar as text, quoted where YAML or Helm would read it as something else."""
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z][-\w./]*", value, re.ASCII):
        return (
            value
            if value.lower() not in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
            else f'"{value}"'
        )
    return json.dumps(value).replace("{{", '{{ "{{" }}')
