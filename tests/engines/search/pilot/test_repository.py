import pytest

from pilotage.api.backup import StoreSpec
from pilotage.engines.search.flavours import ELASTICSEARCH, OPENSEARCH
from pilotage.engines.search.pilot import snapshot_repository
from pilotage.errors import Refusal

S3 = StoreSpec(url="s3://bucket/a/b/", endpoint="http://s3.test:1/", credentials_secret="keys")
KEYS = {"AWS_ACCESS_KEY_ID": b"who\n", "AWS_SECRET_ACCESS_KEY": b"hush", "other": b"x"}


def test_the_repository_lies_in_the_clusters_folder():
    settings = snapshot_repository.definition(S3, "ns/Kind/x/id/snapshots", "c", read_only=True)["settings"]
    assert (settings["bucket"], settings["base_path"]) == ("bucket", "a/b/ns/Kind/x/id/snapshots")
    assert (settings["endpoint"], settings["protocol"], settings["readonly"]) == (
        "http://s3.test:1",
        "http",
        True,
    )
    on_claim = snapshot_repository.definition(StoreSpec(claim="disk"), "root/snapshots", "c", read_only=False)
    assert (on_claim["type"], on_claim["settings"]["location"]) == ("fs", "/backup/disk/root/snapshots")
    assert (
        snapshot_repository.definition(StoreSpec(url="az://box"), "root", "c", False)["settings"]["container"]
        == "box"
    )


def test_an_endpoint_that_the_server_would_ignore_is_refused():
    with pytest.raises(Refusal, match="only with s3://"):
        snapshot_repository.definition(
            StoreSpec(url="gs://b", endpoint="http://gcs.test"), "root", "c", False
        )


def test_new_keys_make_a_new_client():
    client = snapshot_repository.Client(OPENSEARCH, S3, KEYS, "salt")
    assert client.secure == {
        f"s3.client.{client.name}.access_key": b"who",
        f"s3.client.{client.name}.secret_key": b"hush",
    }
    assert client.name == snapshot_repository.Client(OPENSEARCH, S3, KEYS | {"other": b"y"}, "salt").name
    assert (
        client.name
        != snapshot_repository.Client(OPENSEARCH, S3, KEYS | {"AWS_SESSION_TOKEN": b"t"}, "salt").name
    )
    assert client.name != snapshot_repository.Client(OPENSEARCH, S3, KEYS, "pepper").name


def test_half_a_login_is_refused_and_none_is_the_servers_own():
    with pytest.raises(Refusal, match="keys needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"):
        snapshot_repository.Client(OPENSEARCH, S3, {"AWS_ACCESS_KEY_ID": b"who"}, "salt")
    client = snapshot_repository.Client(OPENSEARCH, StoreSpec(url="s3://bucket"), {}, "salt")
    assert (client.name, client.secure) == ("default", {})
    assert snapshot_repository.Client(OPENSEARCH, S3, {"ca.crt": b"pem"}, "salt").name == "default"


def test_an_azure_account_with_no_key_is_reached_with_the_pods_identity():
    store, secret = (
        StoreSpec(url="az://box", credentials_secret="keys"),
        {"AZURE_STORAGE_ACCOUNT_NAME": b"me"},
    )
    client = snapshot_repository.Client(ELASTICSEARCH, store, secret, "salt")
    assert client.secure == {f"azure.client.{client.name}.account": b"me"}
    assert snapshot_repository.Client(OPENSEARCH, store, secret, "salt").name == "default"


@pytest.mark.parametrize(
    ("given", "variables", "region"),
    [
        ("given", {"AWS_REGION": "pod"}, "given"),
        ("", {"AWS_REGION": "pod", "AWS_DEFAULT_REGION": "default"}, "pod"),
        ("", {"AWS_DEFAULT_REGION": "default"}, "default"),
        ("", {}, "us-east-1"),
    ],
)
def test_us_east_1_is_the_last_resort(monkeypatch, given, variables, region):
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.setenv(name, variables.get(name, ""))
    store = StoreSpec(url="s3://bucket", region=given)
    assert snapshot_repository.definition(store, "root", "c", False)["settings"]["region"] == region
