import os
import subprocess
import sys
from datetime import UTC, datetime

from pilotage.cluster.security import pki

COUNT = """
import gc, ssl
import pilotage.engines.mysql.pilot.member
from pilotage import memory

def loaded():
    return sum(len(held.get_ca_certs()) for held in gc.get_objects() if isinstance(held, ssl.SSLContext))

before = loaded()
memory.drop_public_authorities()
print(before, loaded())
"""


def test_a_pilot_keeps_none_of_the_systems_ca_certificates(tmp_path):
    bundle = tmp_path / "bundle.pem"
    bundle.write_bytes(pki.authority("public", datetime.now(UTC))[0])
    environment = os.environ | {"SSL_CERT_FILE": str(bundle)}
    before, after = subprocess.check_output([sys.executable, "-c", COUNT], env=environment).split()
    assert int(before) > 0
    assert int(after) == 0
