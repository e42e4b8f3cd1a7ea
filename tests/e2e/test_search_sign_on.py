"""Logins through a real LDAP server, role mappings, and secure settings."""

import dataclasses
import json

import pytest

from pilotage.kube import kinds, secrets
from pilotage.lab import s3
from tests.e2e.harness import directory, kube
from tests.e2e.harness.directory import PASSWORDS
from tests.e2e.harness.kube import until
from tests.e2e.harness.search import EVERY_ROLE, Elasticsearch, OpenSearch, pool, status_of

pytestmark = pytest.mark.long
REALM = "xpack.security.authc.realms.ldap.corp"
BIND = f"{REALM}.secure_bind_password"
ANALYSTS = {
    "name": "analysts",
    "groups": [directory.ANALYSTS],
    "grants": [{"indices": ["reports"], "privileges": ["read"]}],
}
# The stock image confines plugins with this agent, which the lab's leaves out for a faster start.
AGENT = "-Xshare:off -javaagent:/usr/share/opensearch/agent/opensearch-agent.jar"


def elasticsearch_fields(host):
    realm = {
        "order": 1,
        "url": f"ldaps://{host}:{directory.PORT}",
        "ssl.certificate_authorities": ["directory/ca.crt"],
        "bind_dn": directory.READER,
        "user_search": {"base_dn": directory.PEOPLE, "filter": "(cn={0})"},
        "group_search.base_dn": directory.GROUPS,
        "cache.ttl": "0s",
    }
    config = {REALM: realm, "xpack.license.self_generated.type": "trial"}
    return {
        "config": config,
        "secureSettings": [{"secretName": "bind", "entries": [{"key": "password", "setting": BIND}]}],
    }


def opensearch_fields(host):
    backend = {
        "hosts": [f"{host}:{directory.PORT}"],
        "enable_ssl": True,
        "pemtrustedcas_filepath": "directory/ca.crt",
        "bind_dn": directory.READER,
        "password": "${env.BIND_PASSWORD}",
        "userbase": directory.PEOPLE,
        "usersearch": "(cn={0})",
        "username_attribute": "cn",
    }
    roles = {"rolebase": directory.GROUPS, "rolesearch": "(member={0})", "rolename": "dn"}
    login = {
        "http_enabled": True,
        "order": 1,
        "http_authenticator": {"type": "basic", "challenge": False},
        "authentication_backend": {"type": "ldap", "config": backend},
    }
    groups = {"http_enabled": True, "authorization_backend": {"type": "ldap", "config": backend | roles}}
    client = {"endpoint": s3.ENDPOINT, "protocol": "http", "path_style_access": True, "region": "us-east-1"}
    return {
        "securityConfig": {"authc": {"corp": login}, "authz": {"corp": groups}},
        "plugins": [{"name": "repository-s3", "url": "file:///opt/plugins/repository-s3.zip"}],
        "config": {"s3.client.own": client},
        "secureSettings": [{"secretName": "bucket"}],
    }


def put_secret(cluster, name, values):
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": secrets.data(values)}
    cluster.kubectl("apply", "--server-side", "-f-", stdin=json.dumps(body))


def bucket_keys(secret=None):
    keys = secrets.values(kube.get(kinds.SECRET, "default", s3.SECRET))
    return {
        "s3.client.own.access_key": keys["AWS_ACCESS_KEY_ID"],
        "s3.client.own.secret_key": secret or keys["AWS_SECRET_ACCESS_KEY"],
    }


@pytest.fixture(scope="module", params=[OpenSearch, Elasticsearch])
def shared(request):
    with kube.namespace() as name:
        host, cluster = directory.start(name), request.param(name)
        put_secret(cluster, "bind", {"password": PASSWORDS["reader"]})
        put_secret(cluster, "bucket", bucket_keys("Wrong-bucket-key"))
        template = cluster.pod_template(
            [{"name": "directory", "configMap": {"name": "directory"}}],
            [{"name": "directory", "mountPath": f"/usr/share/{cluster.container}/config/directory"}],
            BIND_PASSWORD={"secretKeyRef": {"name": "bind", "key": "password"}},
            OPENSEARCH_JAVA_OPTS=f"-XX:TieredStopAtLevel=1 {AGENT}",
        )
        fields = (opensearch_fields if request.param is OpenSearch else elasticsearch_fields)(host)
        pools = [pool("all", 2, EVERY_ROLE)]
        cluster.apply(nodePools=pools, podTemplate=template, roleMappings=[ANALYSTS], **fields).wait_healthy()
        for index in ("reports", "salaries"):
            cluster.ask("PUT", f"/{index}/_doc/1", {"n": 1})
        yield cluster


@pytest.fixture
def cluster(shared):
    return shared.wait_healthy()


def reads(cluster, user, index="reports", password=None):
    login = dataclasses.replace(cluster.login(), username=user, password=password or PASSWORDS[user])
    return status_of(login, "GET", f"/{index}/_doc/1")


def test_a_user_of_the_directory_may_do_what_its_group_is_mapped_to(cluster):
    assert reads(cluster, "member") == 200
    assert reads(cluster, "member", "salaries") == reads(cluster, "outsider") == 403
    assert reads(cluster, "member", password="Not-the-password") == 401


def test_mappings_change_and_go_with_no_restart(cluster):
    before = cluster.servers()
    by_name = {"name": "named", "users": ["outsider"], "roles": ["no_such_role"]}
    assert "no_such_role" in cluster.change(roleMappings=[by_name]).wait_for("OrdersRefused", 60)
    by_name["roles"] = ["readall" if isinstance(cluster, OpenSearch) else "viewer"]
    cluster.change(roleMappings=[by_name]).wait_healthy()
    assert (reads(cluster, "outsider", "salaries"), reads(cluster, "member")) == (200, 403)
    cluster.change(roleMappings=[ANALYSTS]).wait_healthy()
    assert (reads(cluster, "outsider", "salaries"), reads(cluster, "member")) == (403, 200)
    assert cluster.servers() == before


def test_a_reloadable_secure_setting_takes_effect_with_no_restart(cluster):
    before = cluster.servers()
    if isinstance(cluster, OpenSearch):
        settings = {"client": "own", "bucket": s3.BUCKET, "base_path": cluster.namespace}

        def works():
            return (
                status_of(cluster.login(), "PUT", "/_snapshot/own", {"type": "s3", "settings": settings})
                == 200
            )

        assert not works()
        put_secret(cluster, "bucket", bucket_keys())
    else:

        def works():
            return reads(cluster, "member") == 200

        put_secret(cluster, "bind", {"password": "Wrong-bind-password"})
        until(lambda: all("Reloaded the secure" in cluster.log(name) for name in before), "the reload", 60)
        until(lambda: not works(), "the wrong password to be used", 60)
        put_secret(cluster, "bind", {"password": PASSWORDS["reader"]})
    until(works, "the right value to be used", 60, every=1)
    assert cluster.servers() == before


def test_any_other_secure_setting_rolls_and_a_bad_one_stops_one_node(cluster):
    sources, before = cluster.resource["spec"]["secureSettings"], cluster.servers()
    message = cluster.change(secureSettings=[*sources, {"secretName": "more"}]).wait_for("SecretUnusable", 60)
    assert "the Secret more of secureSettings does not exist" in message
    assert cluster.servers() == before
    put_secret(cluster, "more", {"no.such_secret": "Another-5ecret"})
    until(lambda: any(status.get("failing") for status in cluster.pilots().values()), "a start to fail")
    assert len(before.items() & cluster.servers().items()) == 1
    assert "no.such_secret" in cluster.wait_for("StartFailed", 60)
    name = "reindex.ssl.secure_key_passphrase" if isinstance(cluster, OpenSearch) else "bootstrap.password"
    put_secret(cluster, "more", {name: "Another-5ecret"})
    until(lambda: not before.items() & cluster.servers().items(), "the other server to restart", 300)
    cluster.wait_healthy()
    if isinstance(cluster, Elasticsearch):
        assert reads(cluster, "elastic", password="Another-5ecret") == 200


def test_with_no_security_config_and_no_mappings_the_directory_gives_nothing(cluster):
    cluster.change(securityConfig=None, roleMappings=None).wait_healthy()
    assert reads(cluster, "member") == (401 if isinstance(cluster, OpenSearch) else 403)
