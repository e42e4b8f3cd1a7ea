"""The Helm chart: the objects of `pilotage install`, built from sample values and made into templates."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec

from pilotage import __version__
from pilotage.api.schema import Definition, Json
from pilotage.install import crds, deployment, helm, monitoring_objects, network, objects, policy, rbac
from pilotage.install.generate import NOTICE, as_json, as_yaml, schemas
from pilotage.install.generate.placeholders import CURRENT_NAMESPACE, MORE_LABELS, PLACEHOLDERS, SAMPLE
from pilotage.install.generate.template import Placeholder, Template
from pilotage.install.objects import LABEL, NAME, Installation, Object
from pilotage.install.values import Values
from pilotage.kube import kinds

FOLDER = f"charts/{NAME}"
HELPERS = """\
{{- define "pilotage.image" -}}
{{- with .Values.image -}}
{{ trimSuffix "/" .registry }}/{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- with .digest }}@{{ . }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "pilotage.pullSecrets" -}}
{{- range $n, $secret := .Values.imagePullSecrets }}{{ if $n }},{{ end }}{{ $secret.name }}{{ end -}}
{{- end }}
"""
NOTES = """\
Pilotage {{ .Chart.AppVersion }} manages {{ join ", " .Values.namespaces | default "every namespace" }}.
{{- with .Values.imagePullSecrets }}
Each namespace that has a database needs its own copy of: {{ include "pilotage.pullSecrets" $ }}.
{{- end }}
`helm uninstall` keeps the CRDs and the pilots' admission policy, and databases run on.
"""


def files(clusters: tuple[Definition, ...]) -> dict[str, str]:
    """Return the text of each of the chart's files, by path."""
    about = {
        "apiVersion": "v2",
        "name": NAME,
        "description": "One operator for MySQL, Elasticsearch, OpenSearch and Cassandra",
        "version": __version__,
        "appVersion": __version__,
        "kubeVersion": ">=1.30.0-0",
    }
    templates = {"_helpers.tpl": HELPERS} | {f"{name}.yaml": text for name, text in _templates(clusters)}
    made = {
        "Chart.yaml": f"# {NOTICE}\n{as_yaml(about)}",
        "values.yaml": f"# {NOTICE}\n" + "".join(_commented_values(crds.model_schema(Values), Values(), "")),
        "values.schema.json": as_json(_values_schema()),
        "templates/NOTES.txt": NOTES,
    } | {f"templates/{name}": f"{{{{- /* {NOTICE} */}}}}\n{text}" for name, text in templates.items()}
    return {f"{FOLDER}/{name}": text for name, text in made.items()}


def _templates(clusters: tuple[Definition, ...]) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each template."""
    installation = Installation(
        clusters=clusters,
        image="<image>",
        namespace="<namespace>",
        pull_secret="<pullSecrets>",
        values=SAMPLE,
    )
    # Not in crds/, which Helm never upgrades. Deleting a CRD would delete every database.
    for definition in installation.definitions:
        yield f"crds/{definition.kind.plural}", _documents([(objects.CRD, crds.crd(definition))], keep=True)
    # Pilots go on patching their Services after the operator has gone.
    yield "policy", _documents(policy.objects(), keep=True)

    everywhere = list(rbac.objects(installation))
    limited = list(rbac.objects(replace(installation, watched=(CURRENT_NAMESPACE,))))
    per_namespace = [obj for obj in limited if obj[1]["metadata"].get("namespace") == CURRENT_NAMESPACE]
    only_limited = _documents(obj for obj in limited if obj not in everywhere + per_namespace)
    only_limited += _block("range uniq $.Values.namespaces", _documents(per_namespace))
    only_everywhere = _documents(obj for obj in everywhere if obj not in limited)
    either = _block("if $.Values.namespaces", f"{only_limited}{{{{- else }}}}\n{only_everywhere}")
    yield "rbac", _documents(obj for obj in everywhere if obj in limited) + either

    installation = replace(installation, watched=("<namespaces>",))
    operator = deployment.deployment(installation)
    yield (
        "operator",
        _documents([(kinds.BUDGET, deployment.budget(installation)), (objects.DEPLOYMENT, operator)]),
    )

    own = _block("if $.Values.networkPolicy.operator", _documents([network.for_operator(installation)]))
    guarded = "range $.Values.networkPolicy.databaseNamespaces | default list | uniq"
    yield (
        "network",
        own + _block(guarded, _documents([network.for_databases(installation, CURRENT_NAMESPACE)])),
    )

    for name, build in {
        "podMonitors": monitoring_objects.pod_monitors,
        "rules": monitoring_objects.rules,
        "dashboard": monitoring_objects.dashboard,
    }.items():
        yield (
            f"monitoring/{name.lower()}",
            _block(f"if $.Values.monitoring.{name}", _documents(build(installation))),
        )


def _documents(parts: Iterable[Object], keep: bool = False) -> str:
    """Render objects as a template's YAML documents. With `keep`, `helm uninstall` leaves them.

    They lack the label of `pilotage install`, so that no version of `pilotage uninstall` deletes them.
    """
    text = ""
    for kind, body in parts:
        labels = {name: value for name, value in body["metadata"].get("labels", {}).items() if name != LABEL}
        metadata = body["metadata"] | {"labels": labels | {helm.MANAGED_BY: "<service>"}}
        if keep:
            metadata["annotations"] = {helm.KEEP: "keep"}
        template = Template([*PLACEHOLDERS, *_more_labels(metadata["labels"])])
        text += "---\n" + template.render(objects.typed(kind, body | {"metadata": metadata}))
    return text


def _more_labels(labels: dict[str, str]) -> Iterator[Placeholder]:
    """Yield a placeholder that merges the user's `monitoring.labels` into these labels, if they take them."""
    if MORE_LABELS in labels:
        own = " ".join(f'"{k}" "{v}"' for k, v in labels.items() if k not in (MORE_LABELS, helm.MANAGED_BY))
        manager = f'dict "{helm.MANAGED_BY}" $.Release.Service'
        yield Placeholder(
            labels, f"mergeOverwrite (dict {own}) ($.Values.monitoring.labels | default dict) ({manager})"
        )


def _block(action: str, text: str) -> str:
    """Wrap template text in an `if` or `range` action."""
    return f"{{{{- {action} }}}}\n{text}{{{{- end }}}}\n"


def _commented_values(schema: Json, values: msgspec.Struct, indent: str) -> Iterator[str]:
    """Yield the lines of values.yaml, with each field's description as a comment above it."""
    for field in msgspec.structs.fields(values):
        value = getattr(values, field.name)
        field_schema = schema["properties"][field.encode_name]
        if not indent:
            yield "\n"
        yield f"{indent}# {field_schema['description']}\n"
        if isinstance(value, msgspec.Struct):
            yield f"{indent}{field.encode_name}:\n"
            yield from _commented_values(field_schema, value, f"{indent}  ")
        else:
            yield from (f"{indent}{line}\n" for line in as_yaml({field.encode_name: value}).splitlines())


def _values_schema() -> Json:
    """Return the JSON schema of the chart's values.

    In Helm, null removes a default, so the values that the templates cannot do without are marked as required.
    """
    schema = schemas.plain(crds.model_schema(Values))
    schema["required"] = ["image", "replicas", "logFormat", "networkPolicy", "monitoring"]
    schema["properties"]["image"]["required"] = ["registry", "repository"]
    # What Helm gives a subchart, and what a parent chart usually switches it with.
    schema["properties"] |= {"global": {"type": "object"}, "enabled": {"type": "boolean"}}
    return schemas.DIALECT | schema
