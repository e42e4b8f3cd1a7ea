"""The lab's Kubernetes, for tests and benchmarks. Polling goes straight to the API: kubectl is too heavy."""

import contextlib
import contextvars
import functools
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import httpx2 as httpx
from lightkube.config import client_adapter

from pilotage.api.schema import Kind
from pilotage.kube import connection, kinds, kubeconfig
from pilotage.kube.client import path

OPERATOR = "pilotage-system"
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
_in_use = {}  # By site and name: its lookout, if any.
lookout = None  # The tests set it to leaks.LeakWatcher. Benchmarks go without.


_site = contextvars.ContextVar("site", default="site1")


@contextlib.contextmanager
def on(site):
    """Direct every call of this module to that site, within the context."""
    token = _site.set(site)
    try:
        yield
    finally:
        _site.reset(token)


@functools.cache
def _client(site):
    return client_for(os.environ["KUBECONFIG"], None if site == "site1" else site)


def client_for(files, context=None):
    config = kubeconfig.select([Path(name) for name in files.split(os.pathsep)], context)
    options = client_adapter.ConnectionParams().httpx_params(config)
    return httpx.Client(**options | {"verify": connection.verifying_as_kubectl(options["verify"])})


def http():
    return _client(_site.get())


def _read(url, **query):
    """GET a URL, trying again while the API server asks for that, as one that has just started does."""
    return until(
        lambda: "Retry-After" not in (response := http().get(url, params=query)).headers and response, url
    )


def get(kind, namespace, name):
    response = _read(path(kind, namespace, name))
    return None if response.status_code == 404 else response.raise_for_status().json()


def items(kind, namespace="", selector=""):
    return _read(path(kind, namespace), labelSelector=selector).raise_for_status().json()["items"]


def patch(kind, namespace, name, body):
    headers = {"Content-Type": "application/merge-patch+json"}
    response = http().patch(path(kind, namespace, name), content=json.dumps(body), headers=headers)
    assert response.is_success, response.text
    return response.json()


def delete(kind, namespace, name, **options):
    response = http().request("DELETE", path(kind, namespace, name), json=options)
    assert response.is_success or response.status_code == 404, response.text


def run(*argv, stdin="", check=True):
    done = subprocess.run(list(map(str, argv)), input=stdin, capture_output=True, text=True, timeout=600)
    assert not check or done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
    return done


def kubectl(*words, **options):
    return run("kubectl", *_context(), *words, **options)


def pilotage(*words, **options):
    return run(sys.executable, "-m", "pilotage", *_context(), *words, **options)


def until(condition, what, timeout=120, every=0.2):
    """Poll until a value is true, and return it. `what` may be a function, to describe the state at the end."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what() if callable(what) else what}"
        time.sleep(every)
    return value


def throughout(seconds, condition, what):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), what
        time.sleep(0.25)


@contextlib.contextmanager
def namespace(name=None):
    """Provide a new namespace, which enforces the restricted Pod Security Standard."""
    name = name or f"test-{secrets.token_hex(3)}"
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    http().post(path(NAMESPACE), json={"metadata": metadata}).raise_for_status()
    place = _site.get(), name
    watching = _in_use[place] = lookout and lookout(name)
    try:
        yield name
    finally:
        with on(place[0]):
            try:
                _remove(name)
            finally:
                _in_use.pop(place, None)
                leaks = watching.end() if watching else []
    assert not leaks, "; ".join(leaks)


def _remove(name):
    try:
        if watching := _in_use.get((_site.get(), name)):
            watching.look()
    finally:
        delete(NAMESPACE, "", name)
        for kind in (kinds.STATEFUL_SET, kinds.POD):  # Nothing here needs a clean shutdown.
            delete(kind, name, "", gracePeriodSeconds=0)


def no_namespace_ending():
    return all(found["status"]["phase"] == "Active" for found in items(NAMESPACE))


def operator_pods():
    return items(kinds.POD, OPERATOR, "app.kubernetes.io/name=pilotage")


@contextlib.contextmanager
def operator_down():
    kubectl("-n", OPERATOR, "scale", "deployment/pilotage", "--replicas=0")
    try:
        until(lambda: not operator_pods(), "the operator to stop")
        yield
    finally:
        kubectl("-n", OPERATOR, "scale", "deployment/pilotage", "--replicas=1")
        kubectl("-n", OPERATOR, "rollout", "status", "deployment/pilotage", "--timeout=120s")


def logs(namespace, pod, **query):
    return http().get(path(kinds.POD, namespace, pod, "log"), params=query).text


def dump(folder):
    for site in {"site1", *(used_site for used_site, _ in _in_use)}:
        with on(site):
            _dump(
                folder if site == "site1" else folder / site,
                [name for used_site, name in _in_use if used_site == site],
            )


def _dump(folder, namespaces):
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*namespaces, OPERATOR):
        for what, words in {
            "events": ["events"],
            "objects": ["get", "pilotage,pods,pvc,leases,services", "-oyaml"],
        }.items():
            text = kubectl("-n", name, *words, "--request-timeout=10s", check=False).stdout
            (folder / f"{name}-{what}.txt").write_text(text)
        with contextlib.suppress(Exception):  # The API may be the very thing that is down.
            for pod in items(kinds.POD, name):
                (folder / f"{name}-{pod['metadata']['name']}.log").write_text(
                    logs(name, pod["metadata"]["name"])
                )


def erase(name):
    """Delete a namespace, and wait until it is gone."""
    _remove(name)
    until(lambda: not get(NAMESPACE, "", name), f"the namespace {name} to go", 300)


def _context():
    return [] if _site.get() == "site1" else [f"--context={_site.get()}"]
