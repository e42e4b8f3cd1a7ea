"""A sample for each of the chart's values, and the Helm expression that replaces it in a template."""

from typing import Any, cast

from pilotage.install.generate.template import Placeholder, optional
from pilotage.install.monitoring import RUNBOOKS
from pilotage.install.values import Monitoring, NetworkPolicy, Resources, Values

CURRENT_NAMESPACE = "<currentNamespace>"  # Within a template's `range` over namespaces.
MORE_LABELS = "<labels>"
SAMPLE = Values(
    database_registry="<databaseRegistry>",
    mysql_versions=("<mysqlVersions>",),
    replicas=-1,
    log_format=cast(Any, "<logFormat>"),
    resources=Resources(limits={"<limits>": 1}, requests={"<requests>": 1}),
    node_selector={"<nodeSelector>": ""},
    tolerations=({"<tolerations>": ""},),
    affinity={"<affinity>": ""},
    priority_class_name="<priorityClassName>",
    pod_annotations={"<podAnnotations>": ""},
    network_policy=NetworkPolicy(
        clients=({"<clients>": ""},), scrapers=({"<scrapers>": ""},), peers=({"<peers>": ""},)
    ),
    monitoring=Monitoring(labels={MORE_LABELS: ""}, runbooks="<runbooks>"),
)
PLACEHOLDERS = (
    Placeholder("<namespace>", "$.Release.Namespace"),
    Placeholder("<image>", 'include "pilotage.image" $'),
    Placeholder("<service>", "$.Release.Service"),
    Placeholder(CURRENT_NAMESPACE, "."),
    Placeholder(SAMPLE.replicas, "int $.Values.replicas"),
    Placeholder("<namespaces>", 'uniq $.Values.namespaces | join ","', "$.Values.namespaces"),
    Placeholder("<pullSecrets>", 'include "pilotage.pullSecrets" $', "$.Values.imagePullSecrets"),
    optional([{"name": "<pullSecrets>"}], "$.Values.imagePullSecrets"),
    Placeholder(
        SAMPLE.database_registry, 'trimSuffix "/" $.Values.databaseRegistry', "$.Values.databaseRegistry"
    ),
    Placeholder("<mysqlVersions>", 'join "," $.Values.mysqlVersions', "$.Values.mysqlVersions"),
    Placeholder(SAMPLE.log_format, "$.Values.logFormat", 'ne $.Values.logFormat "json"'),
    optional(SAMPLE.resources.limits, "($.Values.resources).limits"),
    optional(SAMPLE.resources.requests, "($.Values.resources).requests"),
    optional(SAMPLE.node_selector, "$.Values.nodeSelector"),
    optional(list(SAMPLE.tolerations), "$.Values.tolerations"),
    optional(SAMPLE.affinity, "$.Values.affinity"),
    optional(SAMPLE.priority_class_name, "$.Values.priorityClassName"),
    optional(SAMPLE.pod_annotations, "$.Values.podAnnotations"),
    optional(list(SAMPLE.network_policy.clients), "$.Values.networkPolicy.clients"),
    optional(list(SAMPLE.network_policy.scrapers), "$.Values.networkPolicy.scrapers"),
    optional(list(SAMPLE.network_policy.peers), "$.Values.networkPolicy.peers"),
    Placeholder(SAMPLE.monitoring.runbooks, f'$.Values.monitoring.runbooks | default "{RUNBOOKS}"'),
    Placeholder(
        {"matchNames": ["<namespaces>"]},
        'empty $.Values.namespaces | ternary (dict "any" true) '
        '(dict "matchNames" ($.Values.namespaces | default list | uniq))',
    ),
)
