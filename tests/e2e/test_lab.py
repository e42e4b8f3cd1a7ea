"""The lab's own services."""

import socket
import ssl

from pilotage.kube import kinds
from pilotage.lab import layout, s3, unusual
from tests.e2e.harness import kube


def test_no_part_of_the_object_store_is_redirected_by_its_master():
    """A redirect can set the server spinning: see `s3.SCRIPT`."""
    (pod,) = kube.items(kinds.POD, s3.NAMESPACE)

    def log():
        text = kube.logs(s3.NAMESPACE, pod["metadata"]["name"])
        return "+ client .s3@" in text and text

    assert "redirected to leader" not in kube.until(log, "the gateway to connect")


def test_the_defaults_of_the_pods_python_refuse_the_ca_of_an_unusual_lab_alone():
    strict = ssl.create_default_context(cafile=layout.KEYS / "ca.crt")
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    refused = False
    with socket.create_connection((layout.FIRST.address, 6443)) as plain:
        try:
            strict.wrap_socket(plain, server_hostname="kubernetes").close()
        except ssl.SSLCertVerificationError:
            refused = True
    assert refused == unusual.running()
