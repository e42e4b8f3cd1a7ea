from pathlib import Path

import pytest

from pilotage.engines.search.pilot import files, workload_identity

AWS, AZURE = "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_FEDERATED_TOKEN_FILE"


@pytest.fixture
def token(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CONFIG", tmp_path / "config")
    for name in (AWS, AZURE, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    (path := tmp_path / "token").write_text("first")
    return path


@pytest.mark.parametrize("variable", [AWS, AZURE])
def test_the_server_reads_a_copy_of_the_token_that_follows_its_renewal(token, monkeypatch, variable):
    monkeypatch.setenv(variable, str(token))
    copy = Path(workload_identity.variables()[variable])
    assert copy.is_relative_to(files.CONFIG)
    for text in ("first", "renewed"):
        token.write_text(text)
        workload_identity.copy_tokens()
        assert copy.read_text() == text


def test_opensearch_is_told_of_the_token_unless_its_default_client_has_keys(token, monkeypatch):
    monkeypatch.setenv(AWS, str(token))
    copy = str(files.CONFIG / "repository-s3/aws-web-identity-token-file")
    assert workload_identity.variables() == {AWS: copy}
    assert workload_identity.opensearch_settings([]) == {"s3.client.default.identity_token_file": copy}
    assert workload_identity.opensearch_settings(["s3.client.default.access_key"]) == {}


def test_a_variable_that_names_no_file_is_left_alone(token, monkeypatch):
    monkeypatch.setenv(AWS, f"{token}-gone")
    workload_identity.copy_tokens()
    assert (workload_identity.variables(), workload_identity.opensearch_settings([])) == ({}, {})
