"""An OpenLDAP server in a test's namespace, which takes only TLS."""

import json
from datetime import UTC, datetime

from pilotage.cluster.security import pki
from pilotage.install.deployment import RESTRICTED
from pilotage.kube import secrets
from pilotage.lab import ldap
from tests.e2e.harness import kube

BASE = "dc=example,dc=org"
PEOPLE, GROUPS, READER = f"ou=people,{BASE}", f"ou=groups,{BASE}", f"cn=reader,{BASE}"
ANALYSTS = f"cn=analysts,{GROUPS}"
PASSWORDS = {"reader": "Bind-5ecret-one", "member": "Member-5ecret", "outsider": "Outsider-5ecret"}
PORT = 1636
CONF = f"""
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
TLSCertificateFile /files/tls.crt
TLSCertificateKeyFile /files/tls.key
database ldif
directory /tmp
suffix {BASE}
access to * by users read by anonymous auth
"""
ENTRIES = {
    BASE: {"objectClass": "domain", "dc": "example"},
    PEOPLE: {"objectClass": "organizationalUnit", "ou": "people"},
    GROUPS: {"objectClass": "organizationalUnit", "ou": "groups"},
    **{
        READER if name == "reader" else f"cn={name},{PEOPLE}": {
            "objectClass": "person",
            "cn": name,
            "sn": name,
            "userPassword": password,
        }
        for name, password in PASSWORDS.items()
    },
    ANALYSTS: {"objectClass": "groupOfNames", "cn": "analysts", "member": f"cn=member,{PEOPLE}"},
}
SCRIPT = f"""
slapadd -f /files/slapd.conf -l /files/entries.ldif
ulimit -n 1024
exec slapd -d stats -f /files/slapd.conf -h ldaps://:{PORT}
"""


def start(namespace):
    """Start the server, and return its host. The ConfigMap `directory` has its CA."""
    host, now = f"directory.{namespace}.svc", datetime.now(UTC)
    authority = pki.authority("directory", now)
    pair = pki.issue(authority, [host], now)
    ldif = "\n".join(
        f"dn: {dn}\n" + "".join(f"{key}: {value}\n" for key, value in entry.items())
        for dn, entry in ENTRIES.items()
    )
    files = {"tls.crt": pair.certificate, "tls.key": pair.key, "slapd.conf": CONF, "entries.ldif": ldif}
    container = {
        "name": "slapd",
        "image": ldap.IMAGE,
        "command": ["sh", "-ec", SCRIPT],
        "securityContext": RESTRICTED,
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 2},
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("files", "tmp")],
    }
    volumes = [{"name": "files", "secret": {"secretName": "directory"}}, {"name": "tmp", "emptyDir": {}}]
    objects = {
        "Secret": {"data": secrets.data(files)},
        "ConfigMap": {"data": {"ca.crt": authority.certificate.decode()}},
        "Service": {"spec": {"selector": {"app": "directory"}, "ports": [{"port": PORT}]}},
        "Pod": {"spec": {"containers": [container], "volumes": volumes}},
    }
    metadata = {"name": "directory", "labels": {"app": "directory"}}
    items = [
        {"apiVersion": "v1", "kind": kind, "metadata": metadata} | body for kind, body in objects.items()
    ]
    kube.kubectl(
        "-n",
        namespace,
        "create",
        "-f-",
        stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
    )
    kube.kubectl("-n", namespace, "wait", "pod/directory", "--for=condition=Ready", "--timeout=60s")
    return host
