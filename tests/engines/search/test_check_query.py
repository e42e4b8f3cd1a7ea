from urllib.parse import parse_qs

import pytest

from pilotage.engines.search import check_query
from pilotage.errors import Refusal
from tests.engines.search.operator.test_validation import problems


@pytest.mark.parametrize(
    ("query", "path", "parameters"),
    [
        ("books/_search", "/books/_search", {}),
        (
            '/a*,b/_search?q=title:"C# %26 F#"&size=0',
            "/a*,b/_search",
            {"q": ['title:"C# & F#"'], "size": ["0"]},
        ),
        ("_all/_search?scroll=1d&filter_path=hits&format=yaml", "/_all/_search", {}),
        ("a%2F_flush%3F/_search", "/a%2F_flush%3F/_search", {}),
    ],
)
def test_a_search_keeps_its_text_and_returns_no_document(query, path, parameters):
    sent, _, text = check_query.path(query).partition("?")
    found = parse_qs(text)
    assert found.pop("filter_path") == ["timed_out,_shards,hits.total,hits.hits._index"]
    assert (sent, found) == (path, parameters)


@pytest.mark.parametrize(
    "query",
    [
        "_search",
        "a/_flush",
        "a/_flush?x=/_search",
        "a/_doc/_search",
        "_tasks/_search",
        "%5Ftasks/_search",
        "../_search",
        "GET a/_search",
    ],
)
def test_anything_else_is_refused(query):
    with pytest.raises(Refusal, match="it must be a search"):
        check_query.path(query)
    [problem] = problems(fromBackup={"name": "b", "check": {"query": query}})
    assert problem.startswith("spec.fromBackup.check.query: it must be a search")
