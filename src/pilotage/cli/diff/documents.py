"""Reads the resources in manifests, with the reader of `pilotage check`."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pilotage.api import backup
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import API_VERSION, Json, Kind
from pilotage.cli.check import findings, manifest, review
from pilotage.cli.check.findings import Finding
from pilotage.cli.output import printable
from pilotage.errors import Refusal
from pilotage.kube import kinds

# The kinds that a cluster's reconciliation reads, and that may be applied together with it.
_COMPANIONS = (kinds.SECRET, kinds.CLAIM, backup.STORE, backup.SCHEDULE)


@dataclass(frozen=True)
class Document:
    """One resource of a manifest."""

    file: str
    node: manifest.YamlNode

    @property
    def body(self) -> Json:
        plain = self.node.plain()
        return plain if isinstance(plain, dict) else {}

    @property
    def metadata(self) -> Json:
        found = self.body.get("metadata")
        return found if isinstance(found, dict) else {}

    def is_a(self, kind: Kind) -> bool:
        return (self.body.get("apiVersion"), self.body.get("kind")) == (kind.api_version, kind.name)

    def problems(self) -> list[str]:
        """Return what `pilotage check` says of it."""
        return [
            str(Finding(self.file, self.node.nearest(problem.path).line, problem.field, problem.message))
            for problem in review.problems(self.node)
        ]

    @property
    def can_be_sent(self) -> bool:
        """Whether it names an object of one of Pilotage's kinds, and has no key twice."""
        body, metadata = self.body, self.metadata
        return (
            body.get("apiVersion") == API_VERSION
            and str(body.get("kind")) in review.DEFINITIONS
            and _is_name(metadata.get("name"))
            and _is_name(metadata.get("namespace") or "default")
            and not any(child.repeats for _, child in self.node.walk())
        )


def read(files: list[str]) -> list[Document]:
    """Return every resource in these files and directories. Raises Refusal if one is unreadable, or all are empty."""
    found = []
    for name in findings.expand_directories(files):
        file = "<stdin>" if name == "-" else name
        try:
            for document in manifest.documents(findings.read(name)):
                found += [Document(file, node) for node in review.resources(document)]
        except manifest.UnreadableManifest as error:
            raise Refusal(str(Finding(file, error.line, "", str(error)))) from error
    if not found:
        raise Refusal(f"There are no resources in {printable(', '.join(files))}.")
    return found


def companions(documents: Sequence[Document], namespace: str, default: str) -> Iterator[tuple[Kind, Json]]:
    """Yield the objects for a namespace that a cluster may depend on, as they will be once they are applied."""
    for document in documents:
        kind = next(filter(document.is_a, _COMPANIONS), None)
        name = document.metadata.get("name")
        if not kind or not _is_name(name) or (document.metadata.get("namespace") or default) != namespace:
            continue
        body = document.body | {"metadata": {"name": name}}
        if kind == kinds.SECRET:
            yield kind, {"metadata": {"name": name}, "data": secret_data(body)}
        elif kind == kinds.CLAIM:
            spec = body.get("spec")
            modes = spec.get("accessModes") if isinstance(spec, dict) else None
            if isinstance(modes, list) and "ReadWriteMany" in modes:  # Only such a one can be a store's.
                yield kind, body | {"spec": {"accessModes": modes}, "status": {"phase": "Bound"}}
        elif not document.problems():
            yield kind, body


def secret_data(body: Json) -> dict[str, str]:
    """Return a Secret's `data` with its `stringData` merged in, and without values that Kubernetes would refuse."""
    data, text = (part if isinstance(part := body.get(key), dict) else {} for key in ("data", "stringData"))
    encoded = {key: base64.b64encode(str(value).encode()).decode() for key, value in text.items()}
    return {key: value for key, value in data.items() if _is_base64(value)} | encoded


def _is_base64(value: object) -> bool:
    try:
        return isinstance(value, str) and base64.b64decode(value) is not None
    except ValueError:
        return False


def _is_name(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(OBJECT_NAME, value) is not None
