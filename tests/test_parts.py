from tests import parts


def test_every_end_to_end_file_is_in_exactly_one_part():
    files = sorted(map(parts.subject, parts.E2E.glob("test_*.py")))
    assert sorted(name for names in parts.PARTS.values() for name in names) == files
    assert set(parts.QUICK) < set(files)


def test_every_sample_for_ci_names_a_test():
    for subject, starts in parts.CI_SAMPLES.items():
        source = (parts.E2E / f"test_{subject}.py").read_text()
        assert [start for start in starts if f"def {start.partition('[')[0]}" not in source] == []


def test_no_two_end_to_end_files_run_at_once():
    groups = {parts.group(path) for path in parts.E2E.glob("test_*.py")}
    assert len(groups) == 1
    assert parts.group(parts.E2E.parent / "sim" / "test_elections.py") not in groups
