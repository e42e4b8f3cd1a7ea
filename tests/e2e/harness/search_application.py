"""What an application makes in a search cluster through the server's own API, and checks that it still works."""

import dataclasses

from tests.e2e.harness.search import OpenSearch, status_of

PASSWORD = "Made-by-hand-7-x9Qz"
SECURITY = "/_plugins/_security/api"
SETTINGS = {"search.max_buckets": "777", "cluster.max_shards_per_node": "3000"}
NOW = {"@timestamp": "2030-01-01T00:00:00Z"}
_KEYWORD = {"mappings": {"properties": {"title": {"type": "keyword"}}}}


def make(cluster):
    """Make the index `books`, and one of each thing that is not an index. Return what `check` needs."""
    opensearch = isinstance(cluster, OpenSearch)
    # The lab's Elasticsearch has no processors, no scripts and no data streams.
    processors = [{"set": {"field": "stamped", "value": True}}] if opensearch else []
    cluster.ask("PUT", "/_ingest/pipeline/stamp", {"processors": processors})
    cluster.ask("PUT", "/_template/old", {"index_patterns": ["old-*"], **_KEYWORD})
    cluster.ask("PUT", "/_component_template/titled", {"template": _KEYWORD})
    cluster.ask("PUT", "/_index_template/new", {"index_patterns": ["new-*"], "composed_of": ["titled"]})
    cluster.ask("PUT", "/books", {"settings": {"number_of_replicas": 0, "default_pipeline": "stamp"}})
    cluster.ask("PUT", "/books/_doc/1", {"title": "Kept"})
    cluster.put_settings(**SETTINGS)
    return _make_in_opensearch(cluster) if opensearch else _make_in_elasticsearch(cluster)


def _make_in_opensearch(cluster):
    stream = {"index_patterns": ["events"], "data_stream": {}, "composed_of": ["titled"]}
    cluster.ask("PUT", "/_index_template/events", stream)
    cluster.ask("POST", "/events/_doc", NOW)
    cluster.ask("PUT", "/_scripts/seven", {"script": {"lang": "painless", "source": "7"}})
    rename = {"rename_field": {"field": "title", "target_field": "name"}}
    cluster.ask("PUT", "/_search/pipeline/rename", {"response_processors": [rename]})
    cluster.ask("PUT", f"{SECURITY}/actiongroups/shelve", {"allowed_actions": ["crud"]})
    cluster.ask("PUT", f"{SECURITY}/tenants/library", {"description": "By hand"})
    role = {
        "cluster_permissions": ["indices:data/write/bulk"],
        "index_permissions": [{"index_patterns": ["books"], "allowed_actions": ["shelve"]}],
    }
    cluster.ask("PUT", f"{SECURITY}/roles/librarian", role)
    cluster.ask("PUT", f"{SECURITY}/rolesmapping/librarian", {"backend_roles": ["staff"]})
    cluster.ask("PUT", f"{SECURITY}/internalusers/ada", {"password": PASSWORD, "backend_roles": ["staff"]})
    return {}


def _make_in_elasticsearch(cluster):
    cluster.ask(
        "PUT", "/_security/role/librarian", {"indices": [{"names": ["books"], "privileges": ["all"]}]}
    )
    cluster.ask("PUT", "/_security/user/ada", {"password": PASSWORD, "roles": ["librarian"]})
    mapping = {"enabled": True, "roles": ["librarian"], "rules": {"field": {"groups": "staff"}}}
    cluster.ask("PUT", "/_security/role_mapping/librarian", mapping)
    return {"key": cluster.ask("POST", "/_security/api_key", {"name": "shipper"})["id"]}


def check(cluster, made):
    """Assert that the application can log in, write and search as it could when `make` returned `made`."""
    cluster.ask("PUT", "/books/_doc/2", {"title": "Written after the restore"})
    ada = dataclasses.replace(cluster.login(), username="ada", password=PASSWORD)
    assert ada.ask("GET", "/books/_source/1")["title"] == "Kept"
    ada.ask("PUT", "/books/_doc/3?refresh", {"title": "By Ada"})
    assert status_of(ada, "PUT", "/other/_doc/1", {}) == 403
    for index in ("old-1", "new-1"):
        cluster.ask("PUT", f"/{index}")
        assert cluster.ask("GET", f"/{index}/_mapping")[index] == _KEYWORD
    if not isinstance(cluster, OpenSearch):
        assert "librarian" in cluster.ask("GET", "/_security/role_mapping")
        assert cluster.ask("GET", f"/_security/api_key?id={made['key']}")["api_keys"][0]["name"] == "shipper"
        return
    assert ada.ask("GET", "/books/_source/3") == {"title": "By Ada", "stamped": True}
    assert cluster.ask("POST", "/events/_rollover")["rolled_over"]
    cluster.ask("POST", "/events/_doc?refresh", NOW)
    assert cluster.ask("GET", "/events/_count")["count"] == 2
    query = {
        "query": {"ids": {"values": ["1"]}},
        "_source": True,
        "script_fields": {"n": {"script": {"id": "seven"}}},
    }
    [hit] = cluster.ask("POST", "/books/_search?search_pipeline=rename", query)["hits"]["hits"]
    assert (hit["_source"]["name"], hit["fields"]["n"]) == ("Kept", [7])
    assert cluster.ask("GET", f"{SECURITY}/tenants/library")["library"]["description"] == "By hand"
