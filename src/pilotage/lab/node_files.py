"""What a node boots from: its script and the settings of containerd, CNI and the kubelet."""

import json
import shlex
import uuid
from typing import Any

from pilotage.install import host
from pilotage.lab import components, images, unusual
from pilotage.lab.layout import LOGS, STATE, TOOLS, LabNode

# The kubelet sets these for the whole machine. It gets private stand-ins, and the host keeps its own.
TUNABLES = (
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"),
)
BOOT_ID = "/proc/sys/kernel/random/boot_id"


def write(node: LabNode) -> None:
    """Write the files for one boot. Nodes share a kernel, so the boot ID is one of them."""
    files = {
        "boot_id": f"{uuid.uuid4()}\n",
        "boot.sh": _boot_script(node),
        "crun": f'#!/bin/sh\nexec {TOOLS}/bin/crun --cgroup-manager=disabled "$@"\n',
        "containerd.toml": _containerd(node),
        "kubelet.json": json.dumps(_kubelet(node)),
        "cni/lab.conflist": json.dumps(_cni(node)),
        "spec.json": json.dumps(container_spec(json.loads(host.run("ctr", "oci", "spec")), node)),
    }
    for folder in ("cni", "lib", "log"):
        (node.folder / folder).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (node.folder / name).write_text(content)
    (node.folder / "crun").chmod(0o755)
    node.socket.unlink(missing_ok=True)


def container_spec(default: dict[str, Any], node: LabNode) -> dict[str, Any]:
    """Return containerd's default spec, changed to use the node's limits and boot ID and the image's own /run."""
    process = {key: value for key, value in default["process"].items() if key != "rlimits"}
    mounts = [mount for mount in default["mounts"] if mount["destination"] != "/run"]
    boot_id = {"destination": BOOT_ID, "source": f"{node.folder}/boot_id", "type": "bind"}
    return default | {"process": process, "mounts": [*mounts, boot_id | {"options": ["bind", "ro"]}]}


def _boot_script(node: LabNode) -> str:
    return f"""\
set -e
echo {node.name} >/proc/sys/kernel/hostname
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables

mount -t tmpfs tmpfs /run
mkdir -p {STATE} {TOOLS} /run/tunables
mount --bind {shlex.quote(str(STATE.resolve()))} {STATE}
mount --bind {shlex.quote(str(TOOLS.resolve()))} {TOOLS}
mount --bind {node.folder}/lib /var/lib
mount --bind {node.folder}/log /var/log
mount --bind {node.folder}/boot_id {BOOT_ID}
for tunable in {" ".join(TUNABLES)}; do
    cat /proc/sys/$tunable >/run/tunables/${{tunable##*/}}
    mount --bind /run/tunables/${{tunable##*/}} /proc/sys/$tunable
done
# crun refuses a hybrid cgroup layout even when it is to manage no cgroup.
if mountpoint -q /sys/fs/cgroup/unified; then umount /sys/fs/cgroup/unified; fi
mount --make-rshared /

containerd --config {node.folder}/containerd.toml >>{LOGS}/{node.name}-containerd.log 2>&1 &
{shlex.join(components.proxy(node, node.address))} >>{LOGS}/{node.name}-proxy.log 2>&1 &
until [ -S {node.socket} ]; do sleep 0.05; done
# As under systemd, a kubelet that exits is started again.
while :; do
    {shlex.join(components.kubelet(node))} >>{LOGS}/{node.name}-kubelet.log 2>&1 || sleep 1
done
"""


def _containerd(node: LabNode) -> str:
    return f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "{node.socket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{TOOLS}/lib/cni"
conf_dir = "{node.folder}/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{node.folder}/spec.json"
options = {{ BinaryName = "{node.folder}/crun" }}
"""


def _cni(node: LabNode) -> dict[str, object]:
    bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "hairpinMode": True}
    ipam = {"type": "host-local", "subnet": node.pods}
    return {"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge | {"ipam": ipam}]}


def _kubelet(node: LabNode) -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{node.socket}",
        "featureGates": {"KubeletInUserNamespace": True},  # tolerates limits that may not be set
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "localStorageCapacityIsolation": False,
        "imageGCHighThresholdPercent": 100,  # there is no registry to pull an image from again
        "evictionHard": dict.fromkeys(("memory.available", "nodefs.available", "imagefs.available"), "0%"),
        "volumePluginDir": f"{node.folder}/flex",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [node.site.address],
        "clusterDomain": unusual.domain(),
        "resolvConf": "",
    }
