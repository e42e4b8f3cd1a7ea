import msgspec
import pytest

from pilotage.api.search import SearchCluster
from pilotage.engines.search.operator.engine import Elasticsearch, OpenSearch


def pool(name="a", replicas=1, roles=("master", "data"), **fields):
    return {"name": name, "replicas": replicas, "roles": roles, **fields}


def problems(engine=OpenSearch, name="x", status=(), **spec):
    whole = {
        "version": "3.5" if engine is OpenSearch else "8.19",
        "storage": {"size": "1Gi"},
        "nodePools": [pool()],
    }
    cluster = msgspec.convert(
        {"metadata": {"name": name}, "spec": whole | spec, "status": dict(status)}, SearchCluster
    )
    return [str(problem) for problem in engine().problems(cluster)]


DOMAIN = {"http_authenticator": {"type": "basic"}}


def user(name="app", indices=("a",)):
    return [{"name": name, "grants": [{"indices": indices, "privileges": ["read"]}]}]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodePools": [pool(roles=["data"])]}, "spec.nodePools: no pool has the role master"),
        ({"nodePools": [pool(roles=["master"])]}, "spec.nodePools: no node has a data role"),
        ({"nodePools": [pool(), pool()]}, "spec.nodePools[1].name: 'a' is listed twice"),
        (
            {"nodePools": [pool(), pool("b", 0, ["cluster_manager"])]},
            "[1].replicas: a pool of masters cannot be",
        ),
        ({"nodePools": [pool(roles=["master", "data_hot"])]}, "roles[1]: OpenSearch has no role data_hot"),
        ({"nodePools": [pool("a" * 48)]}, "1 characters too long"),
        (
            {"nodePools": [pool(config={"node": {"name": "n"}})]},
            "[0].config.node.name: Pilotage owns node.name",
        ),
        ({"nodePools": [pool(resources={"limits": {"memory": "256Mi"}})]}, "memory: 256Mi is too small"),
        ({"nodePools": [pool(resources={"limits": {"memory": "1 GB"}})]}, "is not a quantity"),
        ({"storage": None}, "spec.nodePools[0].storage: give a size"),
        ({"version": "1.3"}, "spec.version: 1.3 is too old"),
        ({"config": {"cluster.initial_master_nodes": ["a"]}}, "Pilotage owns"),
        ({"config": {"cluster": {"initial_cluster_manager_nodes": ["a"]}}}, "Pilotage owns"),
        ({"config": {"plugins.security": {"disabled": True}}}, "security stays on"),
        ({"config": {"xpack.security.http.ssl.enabled": False}}, "use spec.tls"),
        ({"config": {"network.publish_host": "a"}}, "Pilotage owns"),
        ({"config": {"index.number_of_shards": 2}}, "belongs to an index"),
        ({"config": {"a.b": 1, "a": {"b": 2}}}, "a.b is given twice"),
        ({"config": {"a\nb: c": 1}}, "is not a setting's name"),
        ({"config": {"a": [{"b": 1}]}}, "a list may hold only"),
        ({"users": user("admin")}, "'admin' is reserved"),
        ({"users": user("a:b")}, "must start with a letter or a digit"),
        ({"users": user(indices=["/.*/"])}, "indices[0]: '/.*/' holds '/'"),
        ({"users": user(indices=["${user.name}"])}, "holds '$'"),
        ({"remoteClusters": [{"name": "a", "seeds": ["b:65536"]}]}, "seeds[0]: b:65536 needs a port"),
        ({"remoteClusters": [{"name": "a", "seeds": ["b:1"]}] * 2}, "remoteClusters[1].name: 'a' is listed"),
        ({"plugins": [{"name": "a"}, {"name": "a"}]}, "spec.plugins[1].name: 'a' is listed twice"),
        ({"roleMappings": [{"name": "a", "roles": ["r"]}]}, "roleMappings[0]: it applies to nobody"),
        ({"roleMappings": [{"name": "a", "users": ["u"]}]}, "roleMappings[0]: it allows nothing"),
        (
            {"roleMappings": [{"name": "a", "groups": ["${env.A}"], "roles": ["r"]}]},
            "groups[0]: '${env.A}' holds",
        ),
        ({"roleMappings": [{"users": ["u"]} | user(indices=["/.*/"])[0]]}, "indices[0]: '/.*/' holds '/'"),
        ({"engine": Elasticsearch, "securityConfig": {"authc": {}}}, "only OpenSearch has this"),
        ({"version": "2.11", "securityConfig": {"authc": {}}}, "needs OpenSearch 2.12"),
        (
            {"securityConfig": {"config": {"dynamic": {}}}},
            "give only what config.yml has under config.dynamic",
        ),
        ({"securityConfig": {"authc": []}}, "expected a map of domains"),
        ({"securityConfig": {"authz": None}}, "expected a map of domains"),
        ({"securityConfig": {"authz": {"a": {}}}}, "a map with an authorization_backend"),
        ({"securityConfig": {"authc": {"a": "b"}}}, "a domain is a map"),
        ({"securityConfig": {"authc": {"basic_internal_auth_domain": DOMAIN}}}, "Pilotage owns this domain"),
        ({"securityConfig": {"authc": {"a": DOMAIN, "b": DOMAIN}}}, "authc.b.order: a has this order too"),
        ({"securityConfig": {"http": {"a": {"pemkey_password": "x"}}}}, "a secret does not belong"),
        (
            {"secureSettings": [{"secretName": "a", "entries": [{"key": "-x"}]}]},
            "'-x' is not a setting's name",
        ),
        ({"secureSettings": [{"secretName": "a", "entries": [{"key": "x"}]}] * 2}, "x is given twice"),
    ],
)
def test_a_mistake_is_named_with_its_field(spec, expected):
    [found] = problems(**spec)
    assert expected in found


def test_a_limit_that_is_too_small_is_refused_unless_the_cluster_runs_with_it():
    small = {"limits": {"memory": "512Mi"}}
    assert problems(resources=small) == [
        "spec.resources.limits.memory: 512Mi is too small: give at least 1Gi"
    ]
    assert problems(resources=small, status={"uuid": "u"}) == []


def test_empty_lists_in_a_pod_template_pass():
    assert problems(podTemplate={"spec": {"containers": [], "initContainers": [], "volumes": []}}) == []


def test_what_is_allowed_passes():
    config = {
        "path.repo": ["/a"],
        "xpack.security.authc.realms.ldap.staff.ssl.certificate_authorities": ["ldap/ca.crt"],
        "a.b": 1,
        "a": {"b": 1},
        "cluster.routing.allocation.awareness.attributes": "zone",
    }
    pools = [pool(roles=["master", "data_hot", "data_content"]), pool("none", 0, [])]
    assert problems(Elasticsearch, config=config, nodePools=pools, users=user("a.b@c", ["logs-*"])) == []


@pytest.mark.parametrize(
    "spec",
    [{"nodePools": [pool(roles=["boss"])]}, {"plugins": [{"name": "a", "url": "https://u:p@host/a.zip"}]}],
)
def test_the_schema_refuses_an_unknown_role_and_a_login_in_a_url(spec):
    with pytest.raises(msgspec.ValidationError):
        problems(**spec)


@pytest.mark.parametrize(("tier", "lacking"), [("data_hot", "data_content"), ("data_content", "data_hot")])
def test_tiers_must_leave_new_indices_a_place(tier, lacking):
    [found] = problems(Elasticsearch, nodePools=[pool(roles=["master", tier, "data_warm"])])
    assert f"spec.nodePools: no node has the role data or {lacking}" in found
