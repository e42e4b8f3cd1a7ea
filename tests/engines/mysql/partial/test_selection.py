"""What `--only` and `--into` mean."""

import pytest

from pilotage.engines.mysql.partial.selection import Selection, parse
from pilotage.errors import Refusal


@pytest.mark.parametrize(
    ("only", "into", "selections"),
    [
        (["a.t", "b", "a.u", "a.t"], None, [("a", ("t", "u"), "a_restored"), ("b", (), "b_restored")]),
        (["a.t", "a"], "a", [("a", (), "a")]),
        (["`a.b`.`c``d`"], "`a.b`", [("a.b", ("c`d",), "a.b")]),
        (["ø 1.%'"], "x.y", [("ø 1", ("%'",), "x.y")]),
    ],
)
def test_names_are_gathered_by_database(only, into, selections):
    assert parse(only, into) == [Selection(*selection) for selection in selections]


@pytest.mark.parametrize(
    ("only", "into", "cause"),
    [
        (["a.b.c"], None, "between backticks"),
        (["a."], None, "is not DB or DB.TABLE"),
        ([""], None, "is not DB or DB.TABLE"),
        (["a", "b"], "c", "names several"),
        (["mysql.user"], None, "server's own"),
        (["a"], "SYS", "server's own"),
        (["a"], "", "allows no name"),
        (["a.t "], None, "allows no name"),
        (["a.\udcff"], None, "allows no name"),
        (["a" * 60], None, "give another with --into"),
    ],
)
def test_a_name_that_cannot_be_is_refused(only, into, cause):
    with pytest.raises(Refusal, match=cause):
        parse(only, into)
