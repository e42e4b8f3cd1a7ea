"""The files that `./dev generate` writes."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import referencing
import yaml

from pilotage import __version__
from pilotage.cli import generate
from pilotage.cli.check import review
from pilotage.install import crds

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))
SCHEMAS = {path.name: json.loads(path.read_text()) for path in (ROOT / "schemas").glob("*.json")}


def faults(body, name="pilotage.json"):
    registry = referencing.Registry().with_resources(
        (name, referencing.Resource.from_contents(schema)) for name, schema in SCHEMAS.items()
    )
    return [
        error.message
        for error in jsonschema.Draft7Validator(SCHEMAS[name], registry=registry).iter_errors(body)
    ]


def test_the_generated_files_are_current():
    assert list(map(str, generate.stale(ROOT))) == [], "run ./dev generate"


def test_a_changed_a_missing_and_a_stray_file_are_stale(tmp_path):
    generate.write(tmp_path)
    (changed := tmp_path / "charts/pilotage/values.yaml").write_text("replicas: 1\n")
    (missing := tmp_path / "Containerfile").unlink()
    (stray := tmp_path / "schemas/gone.json").touch()
    assert set(generate.stale(tmp_path)) == {changed, missing, stray}
    generate.write(tmp_path)
    assert not generate.stale(tmp_path)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_one(name):
    jsonschema.Draft7Validator.check_schema(SCHEMAS[name])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_fit_the_schemas(example):
    for body in yaml.safe_load_all(example.read_text()):
        assert faults(body) == faults(body, f"{body['kind'].lower()}_v1alpha1.json") == []


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('version: "8.4"', "version: 8.4", "8.4 is not of type 'string'"),
        ("replicas: 3", "replcas: 3", "'replcas' was unexpected"),
        ("replicas: 3", "replicas: 12", "greater than the maximum"),
        ("size: 1Gi", "size: 1GB", "'1GB' does not match"),
        ("size: 1Gi", "className: fast", "'size' is a required property"),
        ("privileges:", "privilege:", "'privilege' was unexpected"),
        ("replicas: 3", "deletionPolicy: delete", "'delete' is not one of"),
        ("kind: MySQLCluster", "kind: MysqlCluster", "'MysqlCluster' is not one of"),
        ("v1alpha1", "v1", "'pilotage.dev/v1' is not one of"),
        ("  name: shop\nspec", "  namespace: shop\nspec", "is not valid under any"),
    ],
)
def test_the_schemas_refuse_mistakes(old, new, words):
    text = (ROOT / "examples/mysql.yaml").read_text()
    assert words in " ".join(faults(yaml.safe_load(text.replace(old, new, 1))))


def test_another_programs_kind_passes():
    assert faults({"apiVersion": "moco.cybozu.com/v1beta2", "kind": "MySQLCluster", "spec": {"x": 1}}) == []


@pytest.mark.parametrize("kind", review.DEFINITIONS)
def test_the_reference_has_every_field_in_whole_tables(kind):
    page = (ROOT / f"docs/reference/{kind.lower()}.md").read_text()
    names = re.findall(r'"(\w+)": \{"(?:type": "|x-kub)', json.dumps(crds.schema(review.DEFINITIONS[kind])))
    listed = {name for path in re.findall(r"^\| `(\S+)` ", page, re.M) for name in re.findall(r"\w+", path)}
    assert set(names) - listed <= {
        "apiVersion",
        "kind",
        "metadata",
        "spec",
        "status",
        "items",
        "additionalProperties",
    }
    for table in re.findall(r"(?:^\|.*\n)+", page, re.M):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1


def test_the_guides_follow_the_version(tmp_path):
    (page := tmp_path / "README.md").write_text("Push REGISTRY/pilotage:0.0.9. Release 0.0.9 differs.\n")
    generate.write(tmp_path)
    assert page.read_text() == f"Push REGISTRY/pilotage:{__version__}. Release 0.0.9 differs.\n"
