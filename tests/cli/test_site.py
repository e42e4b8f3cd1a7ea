"""`pilotage site`."""

SITE = "/apis/pilotage.dev/v1alpha1/sites/b"


def test_a_site_does_not_leave_while_its_copies_cannot_be_listed(cli, api):
    api.objects[SITE] = {"metadata": {"name": "b", "uid": "u"}, "spec": {"kubeconfigSecret": "own"}}
    assert (cli("site", "leave", "b").code, SITE in api.objects) == (1, True)
