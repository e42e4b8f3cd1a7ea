"""`pilotage install --print`, and the Helm chart beside it."""

import base64
import gzip
import json
import shutil
import subprocess
from pathlib import Path

import msgspec
import pytest
import yaml

from pilotage.install import objects
from pilotage.install.values import Values

CHART = Path(__file__).parents[2] / "charts/pilotage"
needs_helm = pytest.mark.skipif(not shutil.which("helm"), reason="needs helm, which the lab has")
FROM = [{"namespaceSelector": {"matchLabels": {"team": "no"}}}]
EVERYTHING = {
    "image": {
        "registry": "r.example:5000/db/",
        "repository": "ops/pilot",
        "tag": "007",
        "digest": f"sha256:{'a' * 64}",
    },
    "imagePullSecrets": [{"name": "one"}, {"name": "two"}],
    "databaseRegistry": "r.example/mirror/",
    "mysqlVersions": ["8.4.11", "9.7.2"],
    "namespaces": ["a", "123", "a"],
    "replicas": 3,
    "logFormat": "text",
    "resources": {"limits": {"memory": "256Mi", "cpu": 0.5}, "requests": {"cpu": 1}},
    "nodeSelector": {"pool": "true"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
    "priorityClassName": "high",
    "podAnnotations": {"note": 'a: "b" {{ c }} <é>\n# d'},
    "networkPolicy": {
        "operator": True,
        "databaseNamespaces": ["a", "on", "a"],
        "clients": FROM,
        "scrapers": [{"podSelector": {}}],
        "peers": [{"ipBlock": {"cidr": "10.9.0.0/16"}}],
    },
    "monitoring": {
        "podMonitors": True,
        "rules": True,
        "dashboard": True,
        "labels": {"release": "kps", "grafana_dashboard": "yes"},
        "runbooks": "https://git.example/a%20b/runbooks.md",
    },
}
SETTINGS = {
    "defaults": {},
    "everything": EVERYTHING,
    "switches": {
        "networkPolicy": {"operator": True, "databaseNamespaces": ["a"]},
        "monitoring": {"podMonitors": True, "rules": True, "dashboard": True},
    },
    "own namespace": {"namespaces": ["ops"], "replicas": 0, "resources": {"requests": {"memory": None}}},
    "nulls": {
        **dict.fromkeys(("resources", "namespaces", "nodeSelector", "tolerations", "imagePullSecrets")),
        "networkPolicy": {"databaseNamespaces": None},
        "monitoring": {"podMonitors": True, "labels": None},
    },
}


@pytest.fixture
def file(tmp_path):
    def write(values):
        (path := tmp_path / "values.yaml").write_text(
            values if isinstance(values, str) else yaml.safe_dump(values)
        )
        return path

    return write


def template(values):
    command = [
        "helm",
        "template",
        "any-name",
        CHART,
        "--namespace=ops",
        "--kube-version=1.30.0",
        "--values",
        values,
    ]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def outside_the_lab(monkeypatch):
    monkeypatch.delenv("PILOTAGE_MYSQL_VERSIONS", raising=False)


def rendered(values):
    done = template(values)
    assert done.returncode == 0, done.stderr
    return by_name(filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)))


def printed(cli, *words):
    result = cli("install", "--print", "-ojson", "-n", "ops", *words)
    assert result.code == 0, result.err
    return by_name(json.loads(result.out)["items"])


def by_name(bodies):
    found = [
        ((body["kind"], body["metadata"].get("namespace"), body["metadata"]["name"]), body) for body in bodies
    ]
    assert len(dict(found)) == len(found)
    return dict(found)


def without_owner(body):
    metadata = body["metadata"]
    labels = metadata.pop("labels", {})
    metadata.pop("annotations", None)
    return body, {k: v for k, v in labels.items() if k not in (objects.LABEL, "app.kubernetes.io/managed-by")}


def test_every_value_is_tried():
    def leaves(values, model):
        for field in msgspec.structs.fields(model):
            default = getattr(model, field.name)
            assert values[field.encode_name] != msgspec.json.decode(msgspec.json.encode(default))
            if isinstance(default, msgspec.Struct):
                leaves(values[field.encode_name], default)

    leaves(EVERYTHING, Values())


@needs_helm
@pytest.mark.parametrize("name", SETTINGS)
def test_the_chart_makes_what_install_makes(cli, file, name):
    values = file(SETTINGS[name])
    ours, helms = printed(cli, "--values", values), rendered(values)
    del ours["Namespace", None, "ops"]
    assert helms.keys() == ours.keys()
    for key, body in ours.items():
        assert without_owner(helms[key]) == without_owner(body), key


@needs_helm
def test_helm_keeps_the_crds_and_the_policy_and_uninstall_could_prune_nothing(file):
    found = rendered(file(EVERYTHING))
    kept = {
        key
        for key, body in found.items()
        if body["metadata"].get("annotations") == {"helm.sh/resource-policy": "keep"}
    }
    assert kept == {
        key for key in found if key[0].startswith(("CustomResourceDefinition", "ValidatingAdmission"))
    }
    assert not any(objects.LABEL in body["metadata"]["labels"] for body in found.values())


@needs_helm
def test_a_release_is_far_from_the_mebibyte_that_helm_can_store(file):
    chart = [base64.b64encode(path.read_bytes()).decode() for path in CHART.rglob("*") if path.is_file()]
    manifest = template(file(EVERYTHING | {"namespaces": [f"team-{n}" for n in range(300)]})).stdout
    assert "team-299" in manifest
    assert len(base64.b64encode(gzip.compress(json.dumps([chart, manifest]).encode()))) < 2**19


MISTAKES = [
    ("replica: 2", "values.yaml:1: replica: unknown field; did you mean replicas?"),
    ("namespaces: a,b", "namespaces: must be a list"),
    ("namespaces: [Team]", "namespaces[0]: must be a name of lower-case letters"),
    ("image:\n  tag: 1.10", 'values.yaml:2: image.tag: must be a string: put it in quotes, as "1.10"'),
    ("image: {registry: 'https://r.example'}", "with no scheme"),
    ("imagePullSecrets: [one]", "imagePullSecrets[0]: must be a mapping"),
    ("logFormat: JSON", "must be json or text"),
    ("replicas: -1", "must be at least 0"),
    ("networkPolicy: {operator: 'yes'}", "must be true or false"),
]


@pytest.mark.parametrize(
    ("text", "words"), [*MISTAKES, ("a: [", "not valid YAML"), ("- a", "must be a mapping")]
)
def test_install_names_a_wrong_value(cli, file, text, words):
    result = cli("install", "--print", "--values", file(text))
    assert (result.code, result.out) == (1, "")
    assert words in result.err


@needs_helm
@pytest.mark.parametrize("text", [text for text, _ in MISTAKES])
def test_the_charts_schema_refuses_a_wrong_value(file, text):
    done = template(file(text))
    assert done.returncode and "schema" in done.stderr and text.partition(":")[0] in done.stderr


def test_the_charts_own_values_and_an_empty_file_change_nothing(cli, file):
    assert (
        printed(cli) == printed(cli, "-f", CHART / "values.yaml") == printed(cli, "-f", file("# nothing\n"))
    )


def test_flags_override_the_file(cli, file):
    flags = "--replicas=1", "--image-registry=x.example/", "--database-registry=y.example", "--namespaces=z"
    flags += ("--mysql-versions=8.4.3",)
    found = printed(cli, "-f", file(EVERYTHING | {"image": {"tag": "7"}}), *flags, "--image-pull-secret=p, q")
    spec = found["Deployment", "ops", "pilotage"]["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["imagePullSecrets"]) == (1, [{"name": "p"}, {"name": "q"}])
    assert pod["containers"][0]["image"] == "x.example/pilotage:7"
    assert pod["containers"][0]["args"][3:] == [
        *("--namespaces=z", "--image-pull-secret=p,q", "--database-registry=y.example"),
        *("--mysql-versions=8.4.3", "--log-format=text"),
    ]


def test_the_operator_knows_every_flag_that_it_is_given(cli, file):
    pod = printed(cli, "-f", file(EVERYTHING))["Deployment", "ops", "pilotage"]["spec"]["template"]["spec"]
    result = cli(*pod["containers"][0]["args"])
    assert result.code == 1 and "There is no kubeconfig" in result.err


@pytest.mark.parametrize(
    "words",
    [
        ("install", "--image-registry=https://r.example"),
        ("install", "--database-registry=r.example/mysql:8"),
        ("install", "--image-pull-secret=My_Secret"),
        ("install", "--replicas=10"),
        ("install", "--mysql-versions=8.4"),
        ("operator", "--mysql-versions=8.0.40"),
        ("uninstall", "--to-helm="),
    ],
)
def test_wrong_flags(cli, words):
    assert cli(*words).code == 2


def test_only_members_and_peers_reach_a_databases_other_ports(cli, file):
    def open_to(values):
        rules = printed(cli, "-f", file({"networkPolicy": {"databaseNamespaces": ["a"]} | values}))
        rules = rules["NetworkPolicy", "a", "pilotage-databases"]["spec"]["ingress"]
        anyone = [port["port"] for rule in rules if not rule.get("from") for port in rule["ports"]]
        return anyone, [source for rule in rules if "ports" not in rule for source in rule["from"]]

    members = {
        "podSelector": {"matchExpressions": [{"key": "pilotage.dev/cluster-id", "operator": "Exists"}]}
    }
    assert open_to({}) == (["db", 9444], [members])
    assert open_to({"clients": FROM, "scrapers": FROM, "peers": FROM}) == ([], [members, *FROM])
