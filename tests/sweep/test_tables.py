"""The sweep's tables cover every field of every kind."""

import msgspec
import pytest

from pilotage.api import pilot
from pilotage.api.schema import Input
from pilotage.cli import engines
from pilotage.install.objects import Installation
from tests.sweep import fields
from tests.sweep.case import changes
from tests.sweep.tables import TABLES


def test_every_kind_that_people_write_has_a_table():
    installed = {
        definition.kind.name
        for definition in Installation(clusters=engines.DEFINITIONS, image="").definitions
    }
    assert TABLES.keys() == installed - {pilot.KIND.name}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_field_has_a_case_and_every_case_fits_the_model(table):
    assert {*fields.of(table.definition)} - table.by_path.keys() == set()
    for path, case in table.cases:
        spec = fields.changed(table.base, case.given | changes({path: case}))
        msgspec.convert({"metadata": {"name": "x"}, "spec": spec}, table.definition.model)


def test_a_new_field_is_found_however_deep_it_lies():
    class Inner(Input, frozen=True):
        new_field: int = 0
        other: dict[str, str] = {}

    class Spec(Input, frozen=True):
        listed: tuple[Inner, ...] = ()
        named: dict[str, Inner] | None = None

    class Resource(Input, frozen=True):
        spec: Spec

    found = fields.of(msgspec.structs.replace(pilot.DEFINITION, model=Resource))
    assert found == ["listed.newField", "listed.other", "named.*.newField", "named.*.other"]
