"""When a certificate is kept, renewed or refused."""

from datetime import UTC, datetime, timedelta

import pytest

from pilotage.cluster.security import pki

NOW = datetime(2030, 1, 1, tzinfo=UTC)
NAMES = ["*.x.ns.svc", "127.0.0.1"]
CA = pki.authority("id", NOW)
PAIR = pki.issue(CA, NAMES, NOW)


@pytest.mark.parametrize(("days", "serves"), [(0, True), (240, True), (245, False), (400, False)])
def test_a_certificate_is_renewed_with_a_third_of_its_life_left(days, serves):
    then = NOW + timedelta(days=days)
    assert pki.is_current(PAIR, CA, NAMES, then) == serves
    assert pki.is_current(pki.issue(CA, NAMES, then), CA, NAMES, then)


def test_other_names_another_authority_or_damage_call_for_a_new_one():
    assert not pki.is_current(PAIR, CA, [*NAMES, "more.example"], NOW)
    assert not pki.is_current(PAIR, pki.authority("id", NOW), NAMES, NOW)
    assert not pki.is_current(pki.Pair(PAIR.certificate, CA.key), CA, NAMES, NOW)
    assert not pki.is_current(pki.Pair(b"", b""), CA, NAMES, NOW)


def test_a_name_given_twice_causes_no_endless_renewal():
    assert pki.is_current(pki.issue(CA, NAMES * 2, NOW), CA, NAMES * 2, NOW)


@pytest.mark.parametrize(("key", "cause"), [(CA.key, "not the key"), (b"hunter2", "unencrypted PEM key")])
def test_an_unusable_pair_is_refused_without_quoting_it(key, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        pki.check(pki.Pair(PAIR.certificate, key))
    assert key.decode() not in str(raised.value)
