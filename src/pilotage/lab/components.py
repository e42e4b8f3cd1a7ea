"""The command lines and DNS settings of Kubernetes' components."""

from pilotage.lab import layout, tools, unusual
from pilotage.lab.layout import KEYS, LabNode, LabSite

ETCD = [
    "etcd",
    f"--data-dir={layout.STATE}/etcd",
    "--unsafe-no-fsync",  # etcd lives and dies with the lab
    "--logger=zap",
    "--log-level=error",
]


def corefile(site: LabSite) -> str:
    """Return the configuration of a site's CoreDNS."""
    return f"""\
.:53 {{
    bind {site.address}
    kubernetes {unusual.domain()} in-addr.arpa {{
        kubeconfig {site.kubeconfig} {site.name}
        pods insecure
        ttl 1
    }}
}}
"""


def resolv_conf(site: LabSite) -> str:
    domain = unusual.domain()
    return f"""\
nameserver {site.address}
search default.svc.{domain} svc.{domain} {domain}
options ndots:5
"""


def api_server(site: LabSite) -> list[str]:
    return [
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--etcd-prefix=/{site.name}",
        f"--advertise-address={site.address}",
        f"--bind-address={site.address}",
        f"--tls-cert-file={KEYS}/server.crt",
        f"--tls-private-key-file={KEYS}/server.key",
        f"--token-auth-file={KEYS}/tokens.csv",
        f"--service-account-key-file={KEYS}/accounts.key",
        f"--service-account-signing-key-file={KEYS}/accounts.key",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-cluster-ip-range={site.services}",
        "--authorization-mode=RBAC",
        "--kubelet-preferred-address-types=InternalIP",
    ]


def controller_manager(site: LabSite) -> list[str]:
    return [
        "kube-controller-manager",
        f"--kubeconfig={site.kubeconfig}",
        "--leader-elect=false",
        "--secure-port=0",
        f"--service-account-private-key-file={KEYS}/accounts.key",
        f"--root-ca-file={KEYS}/ca.crt",
        f"--flex-volume-plugin-dir={layout.STATE}/flex",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]


def scheduler(site: LabSite) -> list[str]:
    return ["kube-scheduler", f"--kubeconfig={site.kubeconfig}", "--leader-elect=false", "--secure-port=0"]


def proxy(node: LabNode, address: str) -> list[str]:
    """Return kube-proxy's command line.

    Its sync period is the stock one, so failover times are those of a real cluster.
    """
    alpha = tools.running_kubernetes().startswith("1.30.")
    return [
        "kube-proxy",
        f"--kubeconfig={node.site.kubeconfig}",
        f"--hostname-override={node.name}",
        f"--bind-address={address}",
        "--proxy-mode=nftables",
        *(["--feature-gates=NFTablesProxyMode=true"] if alpha else []),
        f"--cluster-cidr={node.site.pods}",
        # Zero leaves the host's own settings alone.
        "--oom-score-adj=0",
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
    ]


def kubelet(node: LabNode) -> list[str]:
    return [
        "kubelet",
        f"--config={node.folder}/kubelet.json",
        f"--kubeconfig={node.site.kubeconfig}",
        f"--node-ip={node.address}",
        f"--node-labels=topology.kubernetes.io/zone=zone{node.number}",
        "--housekeeping-interval=60s",  # there are no cgroups of pods to measure
    ]
