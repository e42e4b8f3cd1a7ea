from pilotage.api.search import OPENSEARCH
from pilotage.backup import throwaway


def test_a_throwaway_has_no_setting_that_counts_on_other_nodes():
    config = {
        "gateway": {"recover_after_data_nodes": 2},
        "cluster.routing": {"allocation.require.rack": "a"},
        "a": 1,
    }
    pool = {
        "name": "d",
        "replicas": 2,
        "roles": ["data"],
        "config": {"gateway.expected_data_nodes": 2, "b": 2},
    }
    spec = {"storage": {"size": "1Gi"}, "config": config, "nodePools": [pool]}
    new = throwaway.cluster(OPENSEARCH.kind, {}, spec, {})["spec"]
    assert new["config"] == {"gateway": {}, "cluster.routing": {}, "a": 1}
    assert new["nodePools"][0]["config"] == {"b": 2}
