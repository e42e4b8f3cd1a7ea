"""A server is sized for a memory limit that only its cgroup knows."""

import pytest

from pilotage.pilot import memory_limit, run

VARIABLES = {
    f"PILOTAGE_{name}": "1"
    for name in ("POD", "POD_UID", "POD_IP", "NAMESPACE", "CLUSTER", "CLUSTER_ID", "DOMAIN", "PORT")
}


@pytest.mark.parametrize(
    ("in_spec", "file", "content", "expected"),
    [
        (0, "memory.max", "1073741824\n", 2**30),
        (0, "memory.max", "max\n", 0),
        (0, "memory/memory.limit_in_bytes", "1073741824\n", 2**30),
        (0, "memory/memory.limit_in_bytes", "9223372036854771712\n", 0),
        (0, "other", "1", 0),
        (2**31, "memory.max", "1073741824\n", 2**31),
    ],
)
def test_the_cgroup_counts_where_the_spec_has_no_limit(
    monkeypatch, tmp_path, in_spec, file, content, expected
):
    monkeypatch.setattr(memory_limit, "CGROUP", tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / file).write_text(content)
    assert run.read_environment(VARIABLES | {"PILOTAGE_MEMORY": str(in_spec)}).memory == expected
