"""A real Prometheus in the lab's network, with the project's own scrape configuration and rules."""

import contextlib
import os
import re
import socket
import subprocess

import httpx2 as httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from pilotage.api.pod import METRICS_PORT
from pilotage.install import monitoring
from pilotage.lab import tools
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until


def scrape(address):
    return (
        httpx.get(f"http://{address}:{METRICS_PORT}/metrics", timeout=10, trust_env=False)
        .raise_for_status()
        .text
    )


def samples(text):
    """Return each sample's value by its name and label values, such as `pilotage_member_role primary`."""
    return {
        " ".join((sample.name, *sample.labels.values())): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def names(query):
    return set(re.findall(r"\b(?:pilotage_|process_)\w+|^up\b", query))


def dashboard_queries():
    """List each query of the dashboard, with its row and panel."""
    row = None
    for top in monitoring.dashboard()["panels"]:
        row = top["title"] if top["type"] == "row" else row
        for panel in top.get("panels", [top]):
            for target in panel["targets"]:
                yield row, panel["title"], target["expr"]


def alerts():
    return {rule["alert"]: rule for group in monitoring.rules()["groups"] for rule in group["rules"]}


class Prometheus:
    def __init__(self, port):
        self._http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)

    def ready(self):
        with contextlib.suppress(httpx.TransportError):
            return self._http.get("/-/ready").is_success

    def ask(self, query):
        answer = self._http.get("/api/v1/query", params={"query": query}).json()
        assert answer["status"] == "success", (query, answer)
        return [series for series in answer["data"]["result"] if series["value"][1] != "NaN"]

    def value(self, query):
        found = self.ask(query)
        assert len(found) <= 1, found
        return float(found[0]["value"][1]) if found else None

    def rules(self):
        groups = self._http.get("/api/v1/rules").json()["data"]["groups"]
        return [rule for group in groups for rule in group["rules"]]

    def alerts(self, namespace, state=None):
        """Return the alerts of a namespace, by name."""
        return {
            rule["name"]: alert
            for rule in self.rules()
            for alert in rule["alerts"]
            if alert["labels"].get("namespace") == namespace and state in (None, alert["state"])
        }


@contextlib.contextmanager
def running(folder, namespace):
    """Run a Prometheus that scrapes the operator, and the pilots of one namespace."""
    config = monitoring.scrape_configs(kube.OPERATOR, [namespace])
    for job in config["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = os.environ["KUBECONFIG"]
    config |= {"global": {"scrape_interval": "4s", "evaluation_interval": "4s"}, "rule_files": ["rules.yaml"]}
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    (folder / "rules.yaml").write_text(yaml.safe_dump(monitoring.rules()))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    argv = [tools.prometheus() / "prometheus", "--config.file=prometheus.yaml", "--log.level=warn"]
    with subprocess.Popen([*argv, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder) as process:
        try:
            server = Prometheus(port)
            until(lambda: process.poll() is not None or server.ready(), "Prometheus")
            assert process.poll() is None
            yield server
        finally:
            process.kill()
