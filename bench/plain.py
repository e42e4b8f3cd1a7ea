"""Plain semi-synchronous mysqld pods, with the settings, certificates and nodes of a Pilotage cluster's members."""

import base64
import dataclasses
import secrets
from pathlib import Path

from pilotage.api.pod import PRIVATE
from pilotage.engines.mysql import names
from pilotage.install.deployment import RESTRICTED
from pilotage.kube import kinds
from pilotage.pilot import certificates
from tests.e2e.harness import processes
from tests.e2e.harness.backups import apply
from tests.e2e.harness.mysql import ask

NAME = "plain"
START = f"""
mkdir {names.DATA}/tmp
mysqld --no-defaults --initialize-insecure --innodb-doublewrite=OFF --datadir={names.DATA}/data
exec mysqld --defaults-file=/settings/my.cnf --init-file=/settings/init.sql --admin-address="$POD_IP" \\
  --report-host="$POD_IP" --super-read-only=OFF --offline-mode=OFF
"""


class Plain:
    """One server for each member of `shop`. The first is the primary, behind a Service of its own."""

    def __init__(self, shop):
        self._shop, self._password = shop, secrets.token_hex(12)
        models = [shop.primary, *shop.replicas]
        self.members = [f"{NAME}-{number}" for number in range(len(models))]
        self.primary, *self.replicas = self.members
        for name, model in zip(self.members, models, strict=True):
            self._create(name, model)
        port = shop.login().port
        apply(
            shop.namespace,
            "Service",
            NAME,
            spec={"selector": {NAME: self.primary}, "ports": [{"port": port}]},
        )
        shop.kubectl("wait", "pod", "-l", NAME, "--for=condition=Ready", "--timeout=300s")
        # It has the cluster's certificate, so the name to verify stays that of the cluster's Service.
        self.login = dataclasses.replace(shop.login(), username=NAME, password=self._password, database="")
        self._replicate(shop.record.acks)

    @property
    def address(self):
        return self._shop.get(kinds.SERVICE, NAME)["spec"]["clusterIP"]

    def connect(self, name):
        return self.login.connect(address=self._shop.address(name), timeout=300)

    def process(self, name):
        return processes.find("POD_IP", self._shop.address(name), "/settings/my.cnf")

    def _create(self, name, model):
        shop = self._shop
        settings = Path(f"/proc/{shop.pilot_process(model)}/root{PRIVATE}/my.cnf").read_bytes()
        init = (
            "SET sql_log_bin=OFF;\n"
            f"CREATE USER {NAME} IDENTIFIED BY '{self._password}';\nGRANT ALL ON *.* TO {NAME};\n"
        )
        files = {"my.cnf": base64.b64encode(settings).decode()}
        apply(shop.namespace, "Secret", name, data=files, stringData={"init.sql": init})
        claim = shop.get(kinds.CLAIM, f"data-{model}")["spec"]
        claim = {key: claim[key] for key in ("accessModes", "resources", "storageClassName")}
        apply(shop.namespace, "PersistentVolumeClaim", name, spec=claim)

        pod = shop.pod(model)["spec"]
        volumes = {
            "/settings": {"secret": {"secretName": name}},
            str(certificates.FOLDER): {"secret": {"secretName": f"{shop.base}-tls"}},
            names.DATA: {"persistentVolumeClaim": {"claimName": name}},
            "/run/mysqld": {"emptyDir": {}},
            "/tmp": {"emptyDir": {}},
        }
        container = {
            "name": names.CONTAINER,
            "image": pod["containers"][0]["image"],
            "command": ["sh", "-ec", START],
            "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
            "resources": pod["containers"][0]["resources"],
            "startupProbe": {
                "tcpSocket": {"port": shop.login().port},
                "periodSeconds": 1,
                "failureThreshold": 300,
            },
            "securityContext": RESTRICTED,
            "volumeMounts": [
                {"name": f"v{number}", "mountPath": path} for number, path in enumerate(volumes)
            ],
        }
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": pod["nodeName"]},
            "securityContext": pod["securityContext"],
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "containers": [container],
            "volumes": [{"name": f"v{number}", **volume} for number, volume in enumerate(volumes.values())],
        }
        apply(shop.namespace, "Pod", name, metadata={"name": name, "labels": {NAME: name}}, spec=spec)

    def _replicate(self, acks):
        for name in self.replicas:
            with self.connect(name) as replica:
                ask(replica, "SET GLOBAL super_read_only=ON, GLOBAL rpl_semi_sync_replica_enabled=ON")
                ask(
                    replica,
                    "CHANGE REPLICATION SOURCE TO SOURCE_HOST=%s, SOURCE_PORT=%s, SOURCE_AUTO_POSITION=1, "
                    "SOURCE_SSL=1, SOURCE_SSL_CA=%s",
                    *(self._shop.address(self.primary), names.ADMIN_PORT, str(certificates.CA)),
                )
                ask(replica, "START REPLICA USER=%s PASSWORD=%s", NAME, self._password)
        with self.connect(self.primary) as primary:
            ask(primary, "SET GLOBAL rpl_semi_sync_source_wait_for_replica_count=%s", acks)
            ask(primary, "SET GLOBAL rpl_semi_sync_source_enabled=ON")
            ask(primary, "CREATE DATABASE shop")
