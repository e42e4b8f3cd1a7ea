from types import SimpleNamespace

import pytest

from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.pilot.member import CassandraPilot
from pilotage.engines.cassandra.pilot.volume import NOTE


@pytest.mark.parametrize(("note", "replace"), [("{", True), ('{"format":2}', False), (None, False)])
async def test_deleting_the_volume_is_offered_only_if_its_data_is_at_fault(
    tmp_path, monkeypatch, note, replace
):
    monkeypatch.setattr(names, "DATA", str(tmp_path))
    if note is None:
        (tmp_path / NOTE).mkdir()  # Reading it gives an OSError.
    else:
        (tmp_path / NOTE).write_text(note)
    reports = []

    async def leave():
        context.leaving_since = 1

    context = SimpleNamespace(
        environment=SimpleNamespace(cluster_id="id", pod="x-0"),
        pilot=SimpleNamespace(metadata=SimpleNamespace(generation=1)),
        resource=SimpleNamespace(report=reports.append),
        wakeup=SimpleNamespace(wait=leave),
        leaving_since=None,
    )
    await CassandraPilot(context).run()
    [report] = reports
    assert (report.state, "pilotage replace x-0" in report.message) == ("VolumeUnusable", replace)
