import pytest

from pilotage.engines.search.flavours import ELASTICSEARCH, OPENSEARCH
from pilotage.engines.search.operator.upgrade import obstacle


@pytest.mark.parametrize(
    ("running", "wanted", "advice"),
    [
        ("8.17.4", "8.19.0", ""),
        ("8.17.4", "9.0.0", "on 8.18 or later first"),
        ("8.18.2", "9.0.2", ""),
        ("8.18.2", "9.1.0", "on 8.19 or later first"),
        ("8.18.8", "9.0.0", "Give 9.0.8"),
        ("8.19.0", "9.0.8", "the way is to 9.1 or later"),
        ("8.19.5", "9.2.0", ""),
        ("8.19.14", "9.2.0", "Give 9.2.8"),
        ("8.19.14", "9.3.2", "Give 9.3.3"),
        ("8.19.14", "9.3.3", ""),
        ("9.0.1", "9.1.0", ""),
        ("9.2.1", "9.2.2", ""),
    ],
)
def test_elasticsearch(running, wanted, advice):
    found = obstacle(ELASTICSEARCH, running, wanted)
    assert advice in found and bool(found) == bool(advice)


def test_opensearch_3_is_reached_from_2_19():
    assert "on 2.19 or later first" in obstacle(OPENSEARCH, "2.18.0", "3.5.0")
    assert not obstacle(OPENSEARCH, "2.19.1", "3.5.0")
