"""The API server's storage and rules, for every test that needs a fake Kubernetes API.

Unit tests reach it through `fakes.FakeKube`, the simulation through a subclass of that, and the command line
over HTTP. A stored object is never changed, only replaced.
"""

import contextlib
import itertools
from collections import defaultdict

import msgspec

from pilotage.kube import kinds
from pilotage.kube.client import ApiError

NAMESPACE = "default"
PROTECTION = "kubernetes.io/pvc-protection"
_NULL = object()


def merged(old, patch):
    """Return `old` with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = None if value is _NULL else merged(new.get(key), value)
    return new


def withdrawing(last, applied, opaque=False):
    """Return the merge patch that sets what is applied, and removes what only the last apply had."""
    if not isinstance(last, dict) or not isinstance(applied, dict):
        return applied
    return dict.fromkeys(last) | {
        # Where no schema prunes it, the real server leaves a null for a map that has lost all its keys.
        key: _NULL
        if opaque and value == {} and last.get(key)
        else withdrawing(last.get(key), value, opaque or key in ("orders", "report"))
        for key, value in applied.items()
    }


def _part(body, subresource):
    return {key: value for key, value in body.items() if (key == "status") == bool(subresource)}


def plain(value):
    """Return a copy of a value, as it would come over the wire."""
    return msgspec.json.decode(msgspec.json.encode(value))


def matches(body, labelSelector="", fieldSelector=""):
    """Whether an object matches these selectors. The only field that can be selected is the name."""
    labels = body["metadata"].get("labels", {})
    terms = (term.partition("=") for term in labelSelector.split(",") if term)
    named = fieldSelector in ("", f"metadata.name={body['metadata']['name']}")
    return named and all(
        labels.get(key) == value if equals else key in labels for key, equals, value in terms
    )


class Store:
    """The objects of one namespace. Its `observers` get every change: kind, event, object, and who wrote."""

    def __init__(self, namespace=NAMESPACE, timestamp=lambda: "2020-01-01T00:00:00Z"):
        self.namespace = namespace
        self.objects = defaultdict(dict)
        self.history = defaultdict(list)
        self.observers = []
        self.version = 0
        self.removed = set()  # UIDs.
        self._timestamp, self._serials, self._applied = timestamp, itertools.count(1), {}

    def get(self, kind, name):
        return self.objects[kind].get(name)

    def all(self, kind):
        return list(self.objects[kind].values())

    def select(self, kind, **selectors):
        """Return the objects that match, in the order of their names."""
        return [body for _, body in sorted(self.objects[kind].items()) if matches(body, **selectors)]

    @contextlib.contextmanager
    def watching(self, kind, version, deliver, **selectors):
        """Call `deliver(event, body)` for every matching change after `version`, until the context ends."""

        def observe(changed, event, body, by=""):
            if changed == kind and matches(body, **selectors):
                deliver(event, body)

        for event, body in self.history[kind]:
            if int(body["metadata"]["resourceVersion"]) > int(version):
                observe(kind, event, body)
        self.observers.append(observe)
        try:
            yield
        finally:
            self.observers.remove(observe)

    def put(self, kind, body):
        """Store an object as it is given, status included, and return a copy. It gets a namespace and a UID
        if it has none.

        No rule applies, so that a test can start from any state.
        """
        old = self.get(kind, body["metadata"]["name"])
        uid = old["metadata"]["uid"] if old else f"uid-{next(self._serials)}"
        body = plain(body | {"metadata": {"uid": uid} | self._scope(kind) | body["metadata"]})
        return plain(self._store(kind, "MODIFIED" if old else "ADDED", body, ""))

    def create(self, kind, body, by=""):
        serial, given = next(self._serials), body["metadata"]
        name = given.get("name") or f"{given['generateName']}{serial}"
        if self.get(kind, name):
            raise ApiError(409, f'{kind.plural} "{name}" already exists')
        metadata = {"name": name, "uid": f"uid-{serial}", "creationTimestamp": self._timestamp()}
        metadata |= {"generation": 1} | self._scope(kind)
        if kind == kinds.CLAIM:
            metadata["finalizers"] = [PROTECTION]
            body = merged({"spec": {"storageClassName": "standard"}}, body)
        return self._store(kind, "ADDED", merged(_part(body, ""), {"metadata": metadata}), by)

    def apply(self, kind, body, subresource="", by=""):
        """Do a server-side apply, with one field manager, to whom every list is atomic."""
        name, part = body["metadata"]["name"], _part(body, subresource)
        if old := self.get(kind, name):
            self._require(old, body["metadata"])
            patch = withdrawing(self._applied.get((old["metadata"]["uid"], subresource)), part)
            patch.get("metadata", {}).pop("uid", None)
            new = self.patch(kind, name, patch, subresource, by)
        elif subresource:
            raise ApiError(404, f'{kind.plural} "{name}" not found')
        elif "uid" in body["metadata"]:
            raise ApiError(409, "uid mismatch: the object does not exist")
        else:
            new = self.create(kind, body, by)
        self._applied[new["metadata"]["uid"], subresource] = part
        return new

    def patch(self, kind, name, body, subresource="", by=""):
        if not (old := self.get(kind, name)):
            raise ApiError(404, f'{kind.plural} "{name}" not found')
        self._require(old, body.get("metadata", {}))
        new = merged(old, _part(body, subresource))
        if new == old:
            return old
        if any(entry["operation"] == "Apply" for entry in body.get("metadata", {}).get("managedFields", ())):
            # The one field manager has taken over the fields that another wrote.
            self._applied[old["metadata"]["uid"], ""] = _part(old, "") | {"metadata": {}}
        if kind == kinds.STATEFUL_SET:
            for field in ("selector", "serviceName", "podManagementPolicy", "volumeClaimTemplates"):
                if new["spec"][field] != old["spec"][field]:
                    raise ApiError(422, f"spec.{field} of a StatefulSet cannot change")
        if new.get("spec") != old.get("spec"):
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        gone = "deletionTimestamp" in new["metadata"] and not _lingers(kind, new)
        return self._store(kind, "DELETED" if gone else "MODIFIED", new, by)

    def delete(self, kind, name, *, uid="", version="", now=False, by=""):
        if not (old := self.get(kind, name)):
            return
        self._require(old, {"uid": uid, "resourceVersion": version})
        if not _lingers(kind, old) or (now and kind == kinds.POD):
            self._store(kind, "DELETED", old, by)
        elif "deletionTimestamp" not in old["metadata"]:
            marked = merged(old, {"metadata": {"deletionTimestamp": self._timestamp()}})
            self._store(kind, "MODIFIED", marked, by)

    def remove(self, kind, name):
        """Make an object vanish, whatever its finalizers."""
        self._store(kind, "DELETED", self.get(kind, name), "fault")

    def _scope(self, kind):
        return {"namespace": self.namespace} if kind.namespaced else {}

    def _require(self, old, preconditions):
        for key in ("uid", "resourceVersion"):
            if preconditions.get(key) not in (None, "", old["metadata"][key]):
                raise ApiError(409, f"the {key} of {old['metadata']['name']} has changed")

    def _store(self, kind, event, body, by):
        self.version += 1
        body = merged(body, {"metadata": {"resourceVersion": str(self.version)}})
        if event == "DELETED":
            del self.objects[kind][body["metadata"]["name"]]
            self.removed.add(body["metadata"]["uid"])
        else:
            self.objects[kind][body["metadata"]["name"]] = body
        self.history[kind].append((event, body))
        for observer in list(self.observers):
            observer(kind, event, body, by)
        return body


def _lingers(kind, body):
    """Whether a deleted object stays for now: it has finalizers, or is a pod that waits for its kubelet."""
    scheduled = kind == kinds.POD and body.get("spec", {}).get("nodeName")
    return bool(body["metadata"].get("finalizers") or scheduled)
