"""For each kind: the spec that it is made with, and the cases of its fields."""

from typing import NamedTuple

import pytest

from pilotage.api import backup, cassandra, federation, mysql, operation, search
from pilotage.api.schema import Definition
from tests.sweep.case import CONVERGED, Refused
from tests.sweep.tables import clusters, others


class Table(NamedTuple):
    """The cases of one kind's fields, and the spec from which they start."""

    definition: Definition
    base: dict
    by_path: dict

    @property
    def cases(self):
        """Every case, with the path of its field."""
        listed = {path: entry if isinstance(entry, list) else [entry] for path, entry in self.by_path.items()}
        return [(path, case) for path, found in listed.items() for case in found]


STORE, BACKUP, SCHEDULE = backup.DEFINITIONS
SITE, FEDERATED = federation.DEFINITIONS
TABLES = {
    table.definition.kind.name: table
    for table in (
        Table(mysql.DEFINITION, clusters.MYSQL_BASE, clusters.MYSQL),
        Table(
            search.ELASTICSEARCH, clusters.search_base("8.19.1"), clusters.search("8.19.1", "9.1.1", "-es")
        ),
        Table(search.OPENSEARCH, clusters.search_base("2.19.1"), clusters.search("2.19.1", "3.5.0", "-os")),
        Table(cassandra.DEFINITION, clusters.CASSANDRA_BASE, clusters.CASSANDRA),
        Table(operation.DEFINITION, others.OPERATION_BASE, others.OPERATION),
        Table(STORE, others.STORE_BASE, others.STORE),
        Table(BACKUP, others.BACKUP_BASE, others.BACKUP),
        Table(SCHEDULE, others.SCHEDULE_BASE, others.SCHEDULE),
        Table(SITE, others.SITE_BASE, others.SITE),
        Table(FEDERATED, others.FEDERATED_BASE, others.FEDERATED),
    )
}


def parametrize_runs(kinds):
    """Parametrize a test with the cases of these kinds that an API server accepts.

    Cases with the same `given` run on one resource, unless they cannot be undone.
    """
    runs = {}
    for kind in kinds:
        for path, case in TABLES[kind].cases:
            if not isinstance(case, Refused):
                key = kind, repr(case.given), case.back == CONVERGED or path
                runs.setdefault(key, []).append((path, case))
    found = []
    for (kind, *_), cases in runs.items():
        more = f"-and-{len(cases) - 1}-more" if len(cases) > 1 else ""
        found.append(pytest.param(TABLES[kind], cases, id=f"{kind}-{cases[0][0]}{more}"))
    return pytest.mark.parametrize(("table", "cases"), found)
