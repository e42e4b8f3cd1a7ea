"""The lab's object store: SeaweedFS in a pod, with one bucket, and keys that reach only that."""

import hashlib
import json
import shutil
from pathlib import Path

from pilotage.api.schema import Json
from pilotage.install import conda, deployment, host, image_base, oci
from pilotage.lab import layout

VERSION = "4.18"
IMAGE = f"localhost/seaweedfs:{VERSION}"
NAMESPACE = "lab"
NAME = "s3"
PORT = 8333
BUCKET = "backups"
SECRET = "lab-s3"
ENDPOINT = f"http://{NAME}.{NAMESPACE}.svc:{PORT}"
# The master's gRPC port is the default one, but naming it gives the filer and the S3 gateway the address by which
# the master calls itself. With any other they are redirected, and connect twice under one name. If the first
# connection ends last, it closes the second's channel, and the master then sends empty messages without pause.
SCRIPT = f"""
weed server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port={PORT} -s3.config=/keys/s3.json \\
  -s3.port.iceberg=0 -master.telemetry=false -master.volumeSizeLimitMB=256 -volume.max=128 \\
  -master.port.grpc=19333 &
trap 'kill -KILL $!' TERM
until printf 's3.bucket.create -name {BUCKET}\\ns3.bucket.list\\n' | weed shell -master=127.0.0.1:9333.19333 \\
  | grep -q '{BUCKET}.*size'; do sleep 1; done
touch /tmp/ready
wait $!
"""


def image() -> oci.Image:
    """Return an image of conda-forge's SeaweedFS."""
    server = oci.layer("seaweedfs", VERSION, _fill)
    return oci.Image(
        IMAGE, [image_base.layer(), server], {"User": "65532", "Env": [f"PATH={host.SYSTEM_PATH}"]}
    )


def _fill(tree: Path) -> None:
    conda.install([f"seaweedfs =={VERSION}"], tree / "full", runs_at="/usr")
    conda.extract(tree / "full", tree / "usr", ["bin/weed"])
    shutil.rmtree(tree / "full")


def manifests() -> str:
    """Return the server's objects as JSON for `kubectl apply`.

    Its keys derive from the lab's token, so they are new with each lab.
    """
    seed = hashlib.sha256((layout.KEYS / "tokens.csv").read_bytes()).hexdigest()
    access, secret = seed[:20], seed[20:]
    labels = {"app": NAME}
    identity = {
        "name": "lab",
        "credentials": [{"accessKey": access, "secretKey": secret}],
        "actions": [f"{action}:{BUCKET}" for action in ("Read", "Write", "List", "Tagging")],
    }
    keys = {"AWS_ACCESS_KEY_ID": access, "AWS_SECRET_ACCESS_KEY": secret}
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "32Gi"}}}
    workload = {
        "replicas": 1,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": _pod()},
    }
    items = [
        _object("Namespace", "", NAMESPACE),
        _object("Secret", "default", SECRET, stringData=keys),
        _object("Secret", NAMESPACE, NAME, stringData={"s3.json": json.dumps({"identities": [identity]})}),
        _object("PersistentVolumeClaim", NAMESPACE, NAME, spec=claim),
        _object("Service", NAMESPACE, NAME, spec={"selector": labels, "ports": [{"port": PORT}]}),
        _object("Deployment", NAMESPACE, NAME, apiVersion="apps/v1", spec=workload),
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def _pod() -> Json:
    ready = ["bash", "-c", f"test -e /tmp/ready && : </dev/tcp/127.0.0.1/{PORT}"]
    container = {
        "name": NAME,
        "image": IMAGE,
        "command": ["bash", "-c", SCRIPT],
        "env": [{"name": "HOME", "value": "/tmp"}],
        "startupProbe": {
            "exec": {"command": ready},
            "periodSeconds": 1,
            "failureThreshold": 300,
            "timeoutSeconds": 5,
        },
        "securityContext": deployment.RESTRICTED,
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("data", "keys", "tmp")],
    }
    volumes = [
        {"name": "data", "persistentVolumeClaim": {"claimName": NAME}},
        {"name": "keys", "secret": {"secretName": NAME}},
        {"name": "tmp", "emptyDir": {}},
    ]
    return {
        "securityContext": {"fsGroup": 65532},
        "enableServiceLinks": False,
        "containers": [container],
        "volumes": volumes,
    }


def _object(kind: str, namespace: str, name: str, **fields: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
