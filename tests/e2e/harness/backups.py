"""A BackupStore on the lab, as a user and as its owner see it."""

import asyncio
import contextlib
import json
import secrets as random

import msgspec
import pyrage

from pilotage.api.backup import BACKUP, SCHEDULED_BY, StoreSpec
from pilotage.api.schema import API_VERSION
from pilotage.backup.repository.bucket import Bucket
from pilotage.kube import kinds, secrets
from pilotage.lab import control, s3
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until

PATIENCE = 600


def apply(namespace, kind, name, **fields):
    version = API_VERSION if "Backup" in kind else "v1"
    body = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
    kube.kubectl("-n", namespace, "apply", "-f-", stdin=json.dumps(body))


class Vault:
    """The store `vault`, under a prefix of its own in the lab's bucket. `open_in` makes it known to a namespace."""

    name = "vault"

    def __init__(self):
        self.spec = {
            "url": f"s3://{s3.BUCKET}/{random.token_hex(4)}",
            "endpoint": s3.ENDPOINT,
            "credentialsSecret": s3.SECRET,
        }

    def open_in(self, namespace, **changes):
        apply(namespace, "Secret", s3.SECRET, data=kube.get(kinds.SECRET, "default", s3.SECRET)["data"])
        apply(namespace, "BackupStore", self.name, spec=self.spec | changes)
        return self

    def encrypt(self, namespace, *identities):
        """Give the store these age identities, of which the first encrypts. Return a new one if none is given."""
        identities = identities or (str(pyrage.x25519.Identity.generate()),)
        apply(namespace, "Secret", "age", stringData={"key": "\n".join(identities)})
        self.spec["encryptionSecret"] = "age"
        self.open_in(namespace)
        return identities[0]

    def begin(self, cluster, name, *, labels=None, **spec):
        reference = {"kind": cluster.definition.kind.name, "name": cluster.name}
        apply(
            cluster.namespace,
            BACKUP.name,
            name,
            metadata={"name": name, "labels": labels or {}},
            spec={"cluster": reference, "store": self.name} | spec,
        )

    def restore_test(self, cluster, name, schedule, patience=300):
        """Take a backup as the schedule would, and return its restore test once that has ended."""
        self.begin(cluster, name, labels={SCHEDULED_BY: schedule})
        until(
            lambda: self.status(cluster, name).get("restoreTest", {}).get("finishedAt"),
            lambda: self.status(cluster, name),
            patience,
        )
        return self.status(cluster, name)["restoreTest"]

    def status(self, cluster, name):
        return cluster.get(BACKUP, name).get("status", {})

    def ended(self, cluster, name):
        until(
            lambda: self.status(cluster, name).get("phase") in ("Succeeded", "Failed"),
            lambda: f"{name} to end: {self.status(cluster, name)}",
            PATIENCE,
        )
        return self.status(cluster, name)

    def back_up(self, cluster, name, **spec):
        """Take a backup, and return its status once it has succeeded."""
        self.begin(cluster, name, **spec)
        status = self.ended(cluster, name)
        assert status["phase"] == "Succeeded", status
        return status

    def verify(self, namespace, *words):
        """Return the exit code of `pilotage verify`, and its JSON."""
        done = kube.pilotage("-n", namespace, "verify", "--store", self.name, "-ojson", *words, check=False)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)

    def source(self, cluster, **more):
        """A `fromBackup` that needs nothing but the store."""
        return {"store": self.name, "cluster": {"namespace": cluster.namespace, "name": cluster.name}} | more

    def listed(self, namespace):
        return json.loads(kube.pilotage("-n", namespace, "backups", "--store", self.name, "-ojson").stdout)[
            "items"
        ]

    @property
    def bucket(self):
        keys = secrets.values(kube.get(kinds.SECRET, "default", s3.SECRET))
        plain = {key: value for key, value in self.spec.items() if key != "encryptionSecret"}
        return Bucket(msgspec.convert(plain, StoreSpec), keys)

    def files(self, cluster):
        """Return the size of each stored file of the cluster's namespace, by its key."""
        found = asyncio.run(self.bucket.files(cluster.namespace))
        return {f"{cluster.namespace}/{key}": file.size for key, file in found.items()}

    def get(self, key):
        return bytes(asyncio.run(self.bucket.get(key)))

    def put(self, key, content):
        asyncio.run(self.bucket.put(key, bytes(content)))

    def delete(self, *keys):
        asyncio.run(self.bucket.delete(keys))

    @contextlib.contextmanager
    def flipped(self, key):
        whole = self.get(key)
        damaged = bytearray(whole)
        damaged[len(damaged) // 2] ^= 1
        self.put(key, damaged)
        yield
        self.put(key, whole)


class ClaimVault(Vault):
    """On a volume that outlives its namespace. Opening it in the next binds a new claim to that volume."""

    def __init__(self):
        self.spec, self._volume = {"claim": "vault"}, f"vault-{random.token_hex(4)}"

    def open_in(self, namespace, **changes):
        size, modes, volume = {"storage": "8Gi"}, ["ReadWriteMany"], f"{self._volume}-{namespace}"
        (folder := control.volume_path(self._volume)).mkdir(exist_ok=True)
        anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        place = {
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
        }
        apply(namespace, "PersistentVolume", volume, spec={"accessModes": modes, "capacity": size} | place)
        claim = {
            "accessModes": modes,
            "resources": {"requests": size},
            "storageClassName": "",
            "volumeName": volume,
        }
        apply(namespace, "PersistentVolumeClaim", "vault", spec=claim)
        apply(namespace, "BackupStore", self.name, spec=self.spec | changes)
        return self

    @property
    def folder(self):
        return control.volume_path(self._volume)

    def files(self, cluster):
        found = (path for path in (self.folder / cluster.namespace).rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.stat().st_size for path in found}

    def get(self, key):
        return (self.folder / key).read_bytes()

    def put(self, key, content):
        (self.folder / key).write_bytes(content)

    def delete(self, *keys):
        for key in keys:
            (self.folder / key).unlink()


@contextlib.contextmanager
def server_stopped(meanwhile):
    """Keep the S3 server stopped. The stopping itself happens inside the context `meanwhile`."""
    scale = ("-n", s3.NAMESPACE, "scale", f"deployment/{s3.NAME}")
    try:
        with meanwhile:
            kube.kubectl(*scale, "--replicas=0")
            until(lambda: not kube.items(kinds.POD, s3.NAMESPACE), "the S3 server to stop")
        yield
    finally:
        kube.kubectl(*scale, "--replicas=1")
        kube.kubectl("-n", s3.NAMESPACE, "rollout", "status", f"deployment/{s3.NAME}", "--timeout=300s")
