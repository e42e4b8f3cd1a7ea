"""The checks of the fields that every cluster has."""

import msgspec
import pytest

from pilotage.api.cluster import PodTemplate, Resources, Service, Tls
from pilotage.cluster import validation


def fields(problems):
    return [problem.field for problem in problems]


@pytest.mark.parametrize(
    ("spec", "refused"),
    [
        ({"nodeSelector": {"a": "b"}, "containers": [{"name": "db"}, {"name": "s", "image": "s"}]}, []),
        ({"affinity": None}, []),
        ({"nodeSelecter": {}}, ["spec.nodeSelecter"]),
        ({"tolerations": [{"tolerationSeconds": "5"}]}, ["spec.tolerations[0].tolerationSeconds"]),
        ({"serviceAccountName": "admin"}, ["spec.serviceAccountName"]),
        ({"containers": None}, ["spec.containers"]),
        ({"volumes": [{"emptyDir": {}}]}, ["spec.volumes"]),
        ({"containers": [{"name": "db", "command": ["sh"]}]}, ["spec.containers[0].command"]),
        ({"containers": [{"name": "bd"}]}, ["spec.containers[0]"]),
    ],
)
def test_pod_templates(spec, refused):
    assert fields(validation.pod_template((), PodTemplate(spec=spec), "db")) == refused


def test_our_labels_are_refused():
    template = msgspec.convert({"metadata": {"labels": {"pilotage.dev/role": "a", "team": "b"}}}, PodTemplate)
    assert fields(validation.pod_template((), template, "db")) == ["metadata.labels.pilotage.dev/role"]


@pytest.mark.parametrize(
    ("limits", "requests", "refused"),
    [
        ({"cpu": 1, "example.com/gpu": 1}, {"cpu": "900m", "memory": "1Gi"}, []),
        ({"memory": "1G"}, {"memory": "1Gi"}, ["requests.memory"]),
        ({"memory": "1GB"}, {}, ["limits.memory"]),
        ({"ram": "1Gi"}, {}, ["limits.ram"]),
    ],
)
def test_resources(limits, requests, refused):
    assert fields(validation.resources((), Resources(limits=limits, requests=requests))) == refused


def test_extra_names():
    tls = Tls(extra_names=("*.example.com", "::1", "a b", "é.example", "a.example\n"))
    assert [problem.path[-1] for problem in validation.tls(tls)] == [2, 3, 4]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"labels": {"pilotage.dev/cluster": "a"}}, "labels.pilotage.dev/cluster: Pilotage owns"),
        ({"labels": {"a b": "c"}}, "not valid in a label"),
        ({"labels": {"a": "b c"}}, "not valid in a label"),
        ({"load_balancer_source_ranges": ("::/0", "192.0.2.1")}, "Ranges[1]: '192.0.2.1' is not a network"),
        ({"load_balancer_source_ranges": ("192.0.2.1/24",)}, "is not a network"),
        ({"ip_families": ("IPv4", "IPv4")}, "listed twice"),
    ],
)
def test_a_services_mistake_is_named(options, said):
    fine = {"type": "LoadBalancer", "labels": {"example.com/a_b": ""}}
    [problem] = validation.service("client", Service(**fine | options))
    assert said in str(problem)
