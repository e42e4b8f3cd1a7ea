"""The builders of a pool's StatefulSet, pod template and claims."""

import typing

import pytest
from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.cluster import PodTemplate, Removable, Resources, Storage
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


def test_defaults_can_be_removed_with_no_null():
    spec = pod(pool({"remove": ["affinity", "securityContext.fsGroup", "server.livenessProbe"]}))
    assert "affinity" not in spec and "livenessProbe" not in spec["containers"][0]
    assert spec["securityContext"].keys() == pod()["securityContext"].keys() - {"fsGroup"}


@pytest.mark.parametrize("path", typing.get_args(Removable))
def test_each_removable_field_is_one_that_the_pod_has(path):
    assert pod(pool({"remove": [path]})) != pod()


def test_the_users_handler_source_or_value_takes_the_place_of_ours():
    server = {
        "name": "db",
        "livenessProbe": {"exec": {"command": ["true"]}},
        "readinessProbe": {"periodSeconds": 9},
        "env": [{"name": "USER", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
    }
    scratch = {"name": "tmp", "persistentVolumeClaim": {"claimName": "big"}}
    spec = pod(pool({"spec": {"containers": [server], "volumes": [scratch]}}))
    [container] = spec["containers"]
    assert container["livenessProbe"].keys() & {"exec", "httpGet"} == {"exec"}
    assert container["readinessProbe"]["httpGet"] and container["readinessProbe"]["periodSeconds"] == 9
    assert server["env"][0] in container["env"] and scratch in spec["volumes"]


def test_a_users_volume_named_data_is_not_the_members_claim():
    side = {"name": "side", "image": "side:1", "volumeMounts": [{"name": "data", "mountPath": "/theirs"}]}
    spec = pod(pool({"spec": {"containers": [side], "volumes": [{"name": "data", "emptyDir": {}}]}}))
    server, sidecar = spec["containers"]
    [mount] = sidecar["volumeMounts"]
    assert {"name": mount["name"], "emptyDir": {}} in spec["volumes"]
    assert "data" not in {volume["name"] for volume in spec["volumes"]}
    assert "data" in {mount["name"] for mount in server["volumeMounts"]}
    assert pod(pool({"spec": {"containers": [side]}}))["containers"][1] == side


def test_a_volume_that_would_hide_the_pilot_is_refused_by_its_path():
    spec = {"volumes": [{"name": "pilot", "configMap": {"name": "a"}}]}
    [problem] = validation.pod_template((), PodTemplate(spec=spec), "db")
    assert str(problem).startswith("spec.volumes[0].name: the pilot has a volume of this name")


@pytest.mark.parametrize(
    "resources",
    [
        Resources(),
        Resources(limits={"cpu": 2, "memory": "1Gi"}),
        Resources(limits={"cpu": 2, "memory": "1Gi"}, requests={"cpu": "500m", "ephemeral-storage": "1Gi"}),
    ],
)
def test_the_init_container_passes_any_quota_and_range_that_the_server_does(resources):
    spec = pod(pool(resources=resources))
    assert spec["initContainers"][0]["resources"] == spec["containers"][0]["resources"]


def test_a_users_own_limit_for_the_init_container_is_not_below_its_request():
    theirs = {"spec": {"initContainers": [{"name": "pilot", "resources": {"limits": {"cpu": "100m"}}}]}}
    [container] = pod(pool(theirs, resources=Resources(requests={"cpu": 2})))["initContainers"]
    assert container["resources"] == {
        "requests": {"cpu": "10m", "memory": "32Mi"},
        "limits": {"cpu": "100m", "memory": "256Mi"},
    }


def annotations(*arguments, **options):
    return built(pool(*arguments, **options))["spec"]["template"]["metadata"]["annotations"]


def test_our_scratch_volumes_do_not_keep_an_autoscaler_from_emptying_a_node_and_a_users_may():
    key = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
    server = replace(pool().server, scratch=("/logs",))
    ours = [volume["name"] for volume in pod(pool(server=server))["volumes"] if "emptyDir" in volume]
    assert annotations(server=server)[key].split(",") == ours
    volumes = [{"name": name, "emptyDir": {}} for name in ("cache", "precious")]
    theirs = {"metadata": {"annotations": {key: "cache"}}, "spec": {"volumes": volumes}}
    assert annotations(theirs, server=server)[key].split(",") == ["cache", *ours]


def test_the_members_ports_go_around_a_mesh_and_the_clients_port_through_it():
    server = replace(pool().server, member_ports=(7000,))
    theirs = {"config.linkerd.io/skip-outbound-ports": "443, 7000", "sidecar.istio.io/nativeSidecar": "false"}
    found = annotations({"metadata": {"annotations": theirs}}, server=server)
    assert {key: value for key, value in found.items() if key.lower().endswith("ports")} == {
        "traffic.sidecar.istio.io/excludeInboundPorts": "9442,7000",
        "traffic.sidecar.istio.io/excludeOutboundPorts": "9442,7000",
        "config.linkerd.io/skip-inbound-ports": "9442,7000",
        "config.linkerd.io/skip-outbound-ports": "443,7000,9442",
        "config.linkerd.io/opaque-ports": str(server.port),
    }
    assert found["sidecar.istio.io/nativeSidecar"] == "false"
    assert workload.revision(pool(server=server)) == workload.revision(pool())
