"""`pilotage site`."""

from pilotage.api.federation import SITE


def test_a_site_does_not_leave_while_its_copies_cannot_be_listed(cli, api):
    api.put(SITE, "b", spec={"kubeconfigSecret": "own"})
    assert (cli("site", "leave", "b").code, "b" in api.store.objects[SITE]) == (1, True)
