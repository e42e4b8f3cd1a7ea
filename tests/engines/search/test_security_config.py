import pytest

from pilotage.engines.search import security_config
from pilotage.engines.search.security_config import INTERNAL


@pytest.mark.parametrize(("kind", "challenges"), [("basic", True), ("openid", False), ("saml", False)])
def test_the_internal_users_come_first_and_let_a_token_pass(kind, challenges):
    given = {"authc": {"corp": {"order": 0, "http_authenticator": {"type": kind}}}, "kibana": {}}
    whole = security_config.complete(given)
    assert whole["authc"].pop(INTERNAL) == {
        "http_enabled": True,
        "order": -1,
        "http_authenticator": {"type": "basic", "challenge": challenges},
        "authentication_backend": {"type": "intern"},
    }
    assert whole == given | {"authz": {}}


def test_a_directory_gives_no_roles_to_the_specs_own_accounts():
    given = {
        "authz": {"corp": {"authorization_backend": {"type": "ldap", "config": {"skip_users": ["theirs"]}}}}
    }
    backend = security_config.complete(given, ["admin"])["authz"]["corp"]["authorization_backend"]
    assert backend == {"type": "ldap", "config": {"skip_users": ["theirs", "admin"]}}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("plain é", ""),
        ('a"b', "has a quote"),
        ("a\\b", "has a quote"),
        ("a\n", "has a quote"),
        (None, "the pod lacks"),
    ],
)
def test_a_variable_that_would_break_the_servers_json_is_named_without_its_value(value, expected):
    why = security_config.unusable_variable({"password": "${env.BIND}"}, {"BIND": value} if value else {})
    assert expected in why and bool(why) == bool(expected) and str(value) not in why
