"""The builders of a pool's StatefulSet, pod template and claims."""

import pytest
from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.cluster import PodTemplate, Resources, Storage
from pilotage.cluster import validation
from pilotage.cluster.resources import workload
from pilotage.cluster.resources.workload import Platform
from tests.cluster.parts import NAMING, pool

PLATFORM = Platform("pilot:1")


def built(of=None, platform=PLATFORM, existing=None):
    return workload.stateful_set(NAMING, platform, of or pool(), 3, existing)


def pod(*arguments):
    return built(*arguments)["spec"]["template"]["spec"]


def test_pods_meet_the_restricted_standard():
    spec = pod()
    context = spec["securityContext"]
    assert context["runAsNonRoot"] and context["runAsUser"] == 999
    assert context["seccompProfile"] == {"type": "RuntimeDefault"}
    assert all(volume.keys() == {"name", "emptyDir"} for volume in spec["volumes"])
    for container in spec["initContainers"] + spec["containers"]:
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}


def test_no_user_is_named_where_the_platform_assigns_one():
    context = pod(pool(), Platform("pilot:1", assigns_users=True))["securityContext"]
    assert not context.keys() & {"runAsUser", "runAsGroup", "fsGroup"}


def test_a_pod_template_adds_by_name_replaces_values_and_removes_by_null():
    server = {"name": "db", "env": [{"name": "TZ", "value": "UTC"}]}
    server["volumeMounts"] = [{"name": "tmp", "mountPath": "/more"}]
    theirs = {
        "containers": [{"name": "side", "image": "side:1"}, server],
        "securityContext": {"runAsUser": 7, "fsGroup": None},
    }
    (plain,), spec = pod()["containers"], pod(pool({"spec": theirs}))
    assert spec["containers"] == [
        plain | {field: plain[field] + server[field] for field in ("env", "volumeMounts")},
        {"name": "side", "image": "side:1"},
    ]
    assert spec["securityContext"]["runAsUser"] == 7 and spec["securityContext"]["runAsNonRoot"]
    assert "fsGroup" not in spec["securityContext"]


def test_a_pod_template_cannot_change_our_labels_or_the_revision():
    mine = pool(
        {"metadata": {"labels": {meta.CLUSTER_ID: "z", "a": "b"}, "annotations": {meta.REVISION: "z"}}}
    )
    labels = built(mine)["spec"]["template"]["metadata"]["labels"]
    assert (labels[meta.CLUSTER_ID], labels["a"]) == ("id", "b")
    assert workload.template_revision(built(mine)) == workload.revision(mine)


def test_the_revision_follows_what_the_user_chose_and_not_the_pilot_image():
    upgraded = built(platform=Platform("pilot:2", "pull"))
    assert upgraded != built() and workload.template_revision(upgraded) == workload.template_revision(built())
    assert workload.revision(pool(replicas=5, storage=Storage(size="9Gi"))) == workload.revision(pool())
    rolling = [
        pool(),
        pool({"spec": {"priorityClassName": "high"}}),
        pool(resources=Resources(limits={"cpu": 1})),
        pool(server=replace(pool().server, image="db:2")),
        pool(server=replace(pool().server, port=3307)),
    ]
    assert len(set(map(workload.revision, rolling))) == len(rolling)


def test_a_claim_template_never_changes_but_new_claims_follow_the_spec():
    bigger = pool(storage=Storage(size="9Gi", class_name="fast"))
    templates = built()["spec"]["volumeClaimTemplates"]
    assert built(bigger, existing=built())["spec"]["volumeClaimTemplates"] == templates
    claim = workload.claim(NAMING, bigger, "x-mysql-0")
    assert claim["metadata"]["name"] == f"{templates[0]['metadata']['name']}-x-mysql-0"
    assert claim["spec"]["resources"]["requests"]["storage"] == "9Gi"
    assert claim["spec"]["storageClassName"] == "fast"
    assert "ownerReferences" not in claim["metadata"]
    assert "app.kubernetes.io/instance" not in claim["metadata"]["labels"]


def test_an_unnamed_port_does_not_remove_ours():
    spec = {"containers": [{"name": "db", "ports": [{"containerPort": 9104}]}]}
    refused = list(validation.pod_template((), PodTemplate(spec=spec), "db"))
    assert refused or "db" in [
        port.get("name") for port in pod(pool({"spec": spec}))["containers"][0]["ports"]
    ]


@pytest.mark.parametrize("container", ["db", "sidecar"])
def test_a_users_own_port_named_metrics_keeps_its_name(container):
    theirs = {"name": container, "ports": [{"name": "metrics", "containerPort": 9404}]}
    found = pod(pool({"spec": {"containers": [theirs]}}))["containers"]
    ports = [(port["name"], port["containerPort"]) for entry in found for port in entry["ports"]]
    assert sorted(port for port in ports if "metrics" in port[0]) == [
        ("metrics", 9404),
        ("pilot-metrics", 9444),
    ]
