"""No key, reason, label, metric or program that a release stored, sent or ran has been renamed or dropped."""

import json
from pathlib import Path

import pytest

from tests import release
from tests.formats import contract

RELEASED = {
    path.parent.name: json.loads(path.read_text()) for path in Path(__file__).parent.glob("*/contract.json")
}
GONE = {
    "PilotTooOld",  # Only a pilot from before the first release had it.
    ".spec.tls.required = False",  # It is unset now, and a MySQL cluster keeps the default that it was made with.
    ".spec.retention.count = 7",  # It is still 7 if unset, unless there is a maxAge.
}


@pytest.fixture(scope="module")
def today():
    return contract.describe()


def test_the_last_release_has_a_contract():
    assert release.RELEASE in RELEASED


@pytest.mark.parametrize(
    ("commit", "subject"), [(commit, key) for commit in RELEASED for key in RELEASED[commit]]
)
def test_today_keeps_all_that_a_release_had(today, commit, subject):
    assert RELEASED[commit][subject]
    assert set(RELEASED[commit][subject]) - GONE - set(today[subject]) == set()
