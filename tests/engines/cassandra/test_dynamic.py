import pytest

from pilotage.engines.cassandra import dynamic


@pytest.mark.parametrize(
    ("name", "value", "attribute"),
    [
        ("read_request_timeout", "7s", 7000),
        ("max_hint_window", "1d", 86_400_000),
        ("batch_size_fail_threshold", "1MiB", 1024),
        ("compaction_throughput", "0MiB/s", 0),
        ("tombstone_warn_threshold", "5", 5),
        ("hinted_handoff_enabled", False, False),
        # The server must read these itself: it may refuse them, or JMX cannot express them.
        ("read_request_timeout", 7000, None),
        ("read_request_timeout", "1ms", None),
        ("max_hint_window", "30d", None),
        ("compaction_throughput", "512KiB/s", None),
        ("concurrent_compactors", 0, None),
        ("tombstone_warn_threshold", True, None),
        ("hinted_handoff_enabled", "no", None),
        ("concurrent_reads", 8, None),
    ],
)
def test_values(name, value, attribute):
    found = dynamic.attribute_value(name, {name: value})
    assert (found, type(found)) == (attribute, type(attribute))


def test_a_setting_that_is_taken_out_goes_back_to_its_default_if_that_is_known():
    running = {"read_request_timeout": "7s", "concurrent_compactors": 3, "concurrent_reads": 8}
    assert dynamic.without_restart(running, {}) == {"concurrent_compactors": 3, "concurrent_reads": 8}
    assert dynamic.attribute_value("read_request_timeout", {}) == 5000


def test_a_value_that_could_stop_the_next_start_needs_a_restart():
    assert dynamic.attribute_value("concurrent_compactors", {"concurrent_compactors": 2}) == 2
    both = {"concurrent_compactors": 2, "concurrent_validations": 4}
    assert dynamic.attribute_value("concurrent_compactors", both) is None


def test_a_setting_under_its_old_name_is_not_set_to_the_default():
    assert dynamic.attribute_value("read_request_timeout", {"read_request_timeout_in_ms": 7000}) is None
