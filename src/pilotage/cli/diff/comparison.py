"""Compares the resources of manifests with those in Kubernetes, and has the clusters' changes forecast."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from pilotage.api import backup, federation, operation
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.cli import engines
from pilotage.cli.check import review
from pilotage.cli.diff import applying, documents, fields, installation
from pilotage.cli.diff.documents import Document
from pilotage.cli.diff.result import Resource, Verdict
from pilotage.cli.report.redaction import Redactor
from pilotage.errors import Refusal
from pilotage.federation import template_annotation
from pilotage.forecast.predict import Forecast, predict
from pilotage.install.objects import NAMESPACE_KIND
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError, Kube

_MOUNTS = "A cluster that begins or ceases to use a BackupStore with a claim restarts its members."
_NOT_PREDICTED = {
    federation.RESOURCE: "What the hub and the sites do with it is not predicted: not restarts, and not deleted "
    "volumes. `pilotage plan` shows how its replicas are divided.",
    federation.SITE: "What the hub does with it is not predicted.",
    operation.KIND: "It runs once it is created, unless its name has been used. What it does is not predicted.",
    backup.BACKUP: f"What it does is not predicted. {_MOUNTS}",
    backup.SCHEDULE: f"Which backups it takes or expires is not predicted. {_MOUNTS}",
    backup.STORE: f"What it does to clusters that are not in these files is not predicted. {_MOUNTS}",
}


class Comparison:
    """One run of `pilotage diff`. `namespace` is that of -n, if it was given."""

    def __init__(
        self,
        kube: Kube,
        given: Sequence[Document],
        namespace: str | None,
        flags: applying.Flags,
        operator: installation.Operator,
    ) -> None:
        self._kube, self._given, self._flags, self._operator = kube, given, flags, operator
        self._required_namespace, self._default_namespace = namespace, namespace or kube.namespace
        self._redactor = Redactor()
        self._seen: set[tuple[Kind, str, str]] = set()

    async def resources(self) -> list[Resource]:
        """Return what applying each of Pilotage's resources would do."""
        for document in self._given:
            if not review.is_foreign(document.node):
                self._redactor.strip(document.body)
            if document.is_a(kinds.SECRET):
                self._redactor.learn_secret(secrets.values({"data": documents.secret_data(document.body)}))
        ours = [document for document in self._given if not review.is_foreign(document.node)]
        try:
            found = [await self._compare(document) for document in ours]
        except ApiError as error:  # It is printed, and may quote what was sent.
            self._redactor.finish_learning(str(document.metadata.get("name")) for document in ours)
            raise ApiError(error.code, self._redactor.text(str(error))) from None
        self._redactor.finish_learning(resource.name for resource in found)
        return [self._redacted(resource) for resource in found]

    async def _compare(self, document: Document) -> Resource:
        kind_name, _, name = review.title(document.node).partition("/")
        resource = Resource(kind=kind_name, name=name, verdict="refused")
        if not document.can_be_sent:
            unnamed = f"{document.file}:{document.node.line}: metadata.name: is required to apply a resource"
            return replace(resource, refusals=tuple(document.problems() or [unnamed]))
        kind = review.DEFINITIONS[kind_name].kind
        namespace = self._place(document, kind, name)
        manifest = document.body | {
            "metadata": document.metadata | ({"namespace": namespace} if namespace else {})
        }
        live = await self._kube.get(kind, namespace, name)
        method = applying.choose(live, self._flags)
        resource = replace(resource, namespace=namespace, method=method.way)
        notes = applying.caveats(live, method)
        try:
            edited = await applying.dry_run(self._kube, kind, manifest, live, method)
        except ApiError as error:
            if error.code == 404 and self._creates_namespace(namespace) and not document.problems():
                edited = manifest
                notes.append(
                    f"The namespace {namespace} does not exist yet, so the API server has not checked this."
                )
            else:
                return replace(resource, refusals=_refusals(document, error))
        changes = tuple(fields.changes(live, edited, self._redactor)) if live else ()
        verdict: Verdict = "created" if not live else "changed" if changes else "unchanged"
        resource = replace(resource, verdict=verdict, changes=changes)
        if live and template_annotation.TEMPLATE in live["metadata"].get("annotations", {}):
            notes.append("It is a copy of a FederatedResource, so the hub will undo an edit: make it there.")
        if live and live["metadata"].get("deletionTimestamp"):
            notes.append(
                "It is being deleted, so the operator does not follow its spec. Apply it again once it is gone."
            )
        elif wiring := next((wiring for wiring in engines.ENGINES if wiring.definition.kind == kind), None):
            resource = await self._with_forecast(resource, wiring, live, edited)
        elif verdict != "unchanged":
            notes.append(_NOT_PREDICTED.get(kind, "What it does is not predicted."))
        return replace(
            resource, forecast=replace(resource.forecast, notes=(*resource.forecast.notes, *notes))
        )

    def _place(self, document: Document, kind: Kind, name: str) -> str:
        """Return the namespace that a resource goes to. Raises Refusal if that is in doubt, or it is there twice."""
        own = document.metadata.get("namespace")
        where = f"{document.file}:{document.node.line}: {kind.name}/{name}"
        if kind.namespaced and own and self._required_namespace not in (None, own):
            raise Refusal(f"{where} is in the namespace {own}, and -n names another: leave -n out.")
        namespace = str(own or self._default_namespace) if kind.namespaced else ""
        if (kind, namespace, name) in self._seen:
            raise Refusal(f"{where} is given twice, so what is applied depends on the order: take one out.")
        self._seen.add((kind, namespace, name))
        return namespace

    def _creates_namespace(self, name: str) -> bool:
        return any(other.is_a(NAMESPACE_KIND) and other.metadata.get("name") == name for other in self._given)

    async def _with_forecast(
        self, resource: Resource, wiring: engines.Wiring, live: Json | None, edited: Json
    ) -> Resource:
        operator = self._operator
        if operator.namespaces and resource.namespace not in operator.namespaces:
            refusal = (
                f"The operator manages only {', '.join(operator.namespaces)}, so nothing would act on it."
            )
            return replace(resource, verdict="refused", refusals=(refusal,))
        known = _problems(wiring, live)
        if problems := tuple(problem for problem in _problems(wiring, edited) if problem not in known):
            remark = "The API server would store it, but the operator or the database would not follow it."
            return replace(resource, verdict="refused", refusals=problems, forecast=Forecast(notes=(remark,)))
        more = list(documents.companions(self._given, resource.namespace, self._default_namespace))
        forecast = await predict(
            self._kube, wiring.load_engine(), wiring.load_servers, operator.platform, live, edited, more
        )
        verdict = resource.verdict
        if forecast.held and not forecast.held.pending:
            verdict = "refused" if forecast.held.reason == Reason.INVALID_SPEC else "held"
        elif verdict == "unchanged" and not all(effect.pending for effect in forecast.effects):
            verdict = "changed"  # By what is applied with it.
        notes = (*forecast.notes, *operator.notes)
        return replace(resource, verdict=verdict, predicted=True, forecast=replace(forecast, notes=notes))

    def _redacted(self, resource: Resource) -> Resource:
        """Remove secrets from all that may quote a value. The operator's own steps quote only names."""
        text, forecast = self._redactor.all_text, resource.forecast
        held = forecast.held and replace(forecast.held, message=text(forecast.held.message))
        return replace(
            resource,
            changes=tuple(
                replace(change, old=text(change.old), new=text(change.new)) for change in resource.changes
            ),
            refusals=tuple(map(text, resource.refusals)),
            forecast=replace(forecast, held=held, notes=tuple(map(text, forecast.notes))),
        )


def _problems(wiring: engines.Wiring, body: Json | None) -> list[str]:
    """Return what is wrong in a stored resource. One that cannot be decoded is left for the forecast to report."""
    with contextlib.suppress(msgspec.ValidationError):
        cluster: Any = msgspec.convert(body, wiring.definition.model)
        return [str(problem) for problem in wiring.problems(cluster)]
    return []


def _refusals(document: Document, error: ApiError) -> tuple[str, ...]:
    """Return why the API server refuses a manifest. An error that is not about the manifest is raised again."""
    if error.code == 404 and "namespace" not in str(error):
        raise Refusal("Pilotage's CRDs are not installed here: run `pilotage install`.") from error
    if error.code == 409 and "conflict" in str(error):
        return (
            f"{str(error).rstrip('.')}. If you will apply it with --force-conflicts, give that here too.",
        )
    # A patch that does not fit the schema gets 500.
    mistyped = error.code == 500 and "typed patch" in str(error)
    if not mistyped and (error.code not in (400, 403, 404, 413, 422) or lacks_permission(error)):
        raise error
    # The server's own words may quote the whole resource, and have no line numbers.
    return tuple(document.problems()) or (f"The API server says: {_without_patch(str(error))}",)


def _without_patch(message: str) -> str:
    """Drop the copy of the whole resource with which the API server reports a patch that it cannot decode."""
    return message.rpartition('}": ')[2]


def lacks_permission(error: ApiError) -> bool:
    """Whether RBAC refused the request. An admission policy or a quota gives the same status."""
    return error.code == 403 and " cannot " in str(error) and " resource " in str(error)
