"""The Site and FederatedResource resources."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from pilotage.api.cluster import OBJECT_NAME, Condition
from pilotage.api.meta import Metadata
from pilotage.api.schema import API_VERSION, Column, Definition, Input, Json, Kind, Model, doc, rule

SITE = Kind(API_VERSION, "Site", "sites", namespaced=False)
RESOURCE = Kind(API_VERSION, "FederatedResource", "federatedresources")

COPY = "pilotage.dev/federated"  # The label of what the hub has put on a site.
REFERENCED = "luggage"  # Its value on a Secret or ConfigMap that a copy names. Sites have it stored.
TRUST_ID = "pilotage.dev/trust-id"  # The annotation that tells apart two trust Secrets of one name.
# Names a copy's Site, so that two Sites for one Kubernetes cluster do not undo each other's writes.
SITE_LABEL = "pilotage.dev/site"
FINALIZER = "pilotage.dev/remove-copies"
KUBECONFIG = "kubeconfig"  # The key in a Site's Secret.
SITE_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
MAX_SITES = 1000
MAX_REPLICAS = 1_000_000
EVERY = "*"  # In scheduling.sites: every site that has no entry of its own.
ONE_PLACEMENT = "give exactly one of sites and siteSelector"
MIN_ABOVE_MAX = "minReplicas is above maxReplicas"

SiteName = Annotated[str, doc("A Site.", pattern=SITE_NAME, max_length=63)]
_READY = '.status.conditions[?(@.type=="Ready")]'
_HEALTHY = '.status.conditions[?(@.type=="Healthy")]'


class SiteSpec(Input, frozen=True, kw_only=True):
    kubeconfig_secret: Annotated[
        str,
        doc(
            "A Secret in the operator's namespace, with the key kubeconfig.",
            pattern=OBJECT_NAME,
            max_length=253,
        ),
    ]
    namespaces: Annotated[
        tuple[Annotated[str, doc("A namespace.", pattern=SITE_NAME, max_length=63)], ...],
        doc(
            "The namespaces whose FederatedResources may use it. The site must admit the hub to each: "
            "see `pilotage site join`. Default: none.",
            max_length=1000,
        ),
    ] = ()


class SiteStatus(Model, frozen=True, kw_only=True):
    conditions: Annotated[tuple[Condition, ...], doc("Ready: the hub reaches it.", keyed_by="type")] = ()
    token_expires_at: Annotated[
        str, doc("When the token that the hub renews would expire. Empty for any other credentials.")
    ] = ""


class Site(Model, frozen=True, kw_only=True):
    """A Kubernetes cluster to which this hub copies resources."""

    metadata: Metadata
    spec: Annotated[SiteSpec, doc("How it is reached, and who may use it.")]
    status: Annotated[SiteStatus, doc("Whether it is reached.")] = SiteStatus()


class Requirement(Input, frozen=True, kw_only=True):
    key: Annotated[str, doc("A label.", max_length=317)]
    operator: Annotated[Literal["In", "NotIn", "Exists", "DoesNotExist"], doc("What is asked of it.")]
    values: Annotated[tuple[str, ...], doc("For In and NotIn.")] = ()

    def is_met(self, labels: dict[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels


class Selector(Input, frozen=True, kw_only=True):
    match_labels: Annotated[dict[str, str], doc("Labels that must be there.")] = {}
    match_expressions: Annotated[tuple[Requirement, ...], doc("More requirements.")] = ()

    def selects(self, labels: dict[str, str]) -> bool:
        """Return whether these labels match, by the rules of a Kubernetes label selector."""
        return self.match_labels.items() <= labels.items() and all(
            requirement.is_met(labels) for requirement in self.match_expressions
        )


class Placement(Input, frozen=True, kw_only=True):
    sites: Annotated[tuple[SiteName, ...] | None, doc("The sites, by name.")] = None
    site_selector: Annotated[Selector | None, doc("Or by their labels. {} is all of them.")] = None


class Patch(Input, frozen=True, kw_only=True, rename={"source": "from"}):
    op: Annotated[Literal["add", "remove", "replace", "move", "copy", "test"], doc("As in RFC 6902.")]
    path: Annotated[str, doc("A JSON pointer, such as /spec/replicas.", max_length=1024)]
    source: Annotated[str, doc("For move and copy.", max_length=1024)] = ""
    value: Annotated[Any, doc("For add, replace and test.")] = None


class Override(Input, frozen=True, kw_only=True):
    site: SiteName
    patch: Annotated[
        tuple[Patch, ...], doc("A JSON patch. It may not change the kind, name or namespace.", max_length=256)
    ]


class Share(Input, frozen=True, kw_only=True):
    weight: Annotated[int, doc("Its share. With 0 it gets only its minimum.", ge=0, le=MAX_REPLICAS)] = 1
    min_replicas: Annotated[int, doc("What it gets before any share.", ge=0, le=MAX_REPLICAS)] = 0
    max_replicas: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_REPLICAS)] | None, doc("The most that it gets.")
    ] = None


class Scheduling(Input, frozen=True, kw_only=True):
    total_replicas: Annotated[int, doc("How many replicas to divide.", ge=0, le=MAX_REPLICAS)]
    rebalance: Annotated[bool, doc("Whether replicas that run are moved to even out the shares.")] = False
    sites: Annotated[
        dict[
            str,
            Annotated[
                Share,
                doc(
                    "A site's share.",
                    rule("!has(self.maxReplicas) || self.minReplicas <= self.maxReplicas", MIN_ABOVE_MAX),
                ),
            ],
        ],
        doc(
            'By a site\'s name, or "*" for the others. A site with no entry gets none.',
            max_length=MAX_SITES + 1,
        ),
    ] = {}


class FederatedSpec(Input, frozen=True, kw_only=True):
    template: Annotated[
        Json, doc("The object that each site gets, under this resource's namespace and name.")
    ]
    placement: Annotated[
        Placement, doc("Where it goes.", rule("has(self.sites) != has(self.siteSelector)", ONE_PLACEMENT))
    ]
    overrides: Annotated[tuple[Override, ...], doc("Changes for single sites.", max_length=MAX_SITES)] = ()
    scheduling: Annotated[
        Scheduling | None, doc("How replicas are divided. Without it, each site gets the template's count.")
    ] = None
    primary_site: Annotated[
        SiteName, doc("MySQL: the site that should take writes. It is acted on when it changes.")
    ] = ""


class SiteEntry(Model, frozen=True, kw_only=True):
    name: Annotated[str, doc("The site.")]
    replicas: Annotated[int, doc("How many are planned for it.")] = 0
    ready_replicas: Annotated[int, doc("How many are ready.")] = 0
    healthy: Annotated[bool, doc("Whether its copy is well, and on the current spec.")] = False
    reason: Annotated[str, doc("What it waits for, as a code.")] = ""
    message: Annotated[str, doc("The same as a sentence.")] = ""
    occupied: Annotated[bool, doc("Whether it may have a copy.")] = False
    capacity: Annotated[int | None, doc("How many replicas it was found to fit.")] = None
    capacity_since: Annotated[str, doc("When that was found.")] = ""


class Leadership(Model, frozen=True, kw_only=True):
    """The hub's record of the primary site, for the kinds that have one."""

    epoch: Annotated[int, doc("How often the writes have moved.")] = 0
    requested: Annotated[str, doc("The last spec.primarySite that was acted on.")] = ""
    moving_to: Annotated[str, doc("The site to which the writes are being moved.")] = ""
    cluster_ids: Annotated[tuple[str, ...], doc("Every cluster that has been a copy.")] = ()


class FederatedStatus(Model, frozen=True, kw_only=True):
    observed_generation: Annotated[int, doc("The generation of the spec that this status describes.")] = 0
    kind: Annotated[str, doc("The kind of the copies.")] = ""
    replicas: Annotated[int, doc("How many are planned, on all sites.")] = 0
    ready_replicas: Annotated[int, doc("How many are ready.")] = 0
    shortfall: Annotated[int, doc("Replicas that fit nowhere.")] = 0
    primary_site: Annotated[str, doc("The site that takes writes, or that founded the ring.")] = ""
    leadership: Annotated[Leadership, doc("What the hub remembers of primarySite.")] = Leadership()
    sites: Annotated[tuple[SiteEntry, ...], doc("Each site that is placed, or still has a copy.")] = ()
    conditions: Annotated[tuple[Condition, ...], doc("Ready, Healthy and Progressing.", keyed_by="type")] = ()


class FederatedResource(Model, frozen=True, kw_only=True):
    """One resource, copied to several Kubernetes clusters."""

    metadata: Metadata
    spec: Annotated[FederatedSpec, doc("What to copy, and where.")]
    status: Annotated[FederatedStatus, doc("How the copies are.")] = FederatedStatus()


DEFINITIONS = (
    Definition(
        kind=SITE,
        short_name="psite",
        model=Site,
        user_editable=False,
        rules=(
            rule(
                f"self.metadata.name.matches('{SITE_NAME}')", "metadata.name may hold only a-z, 0-9 and '-'"
            ),
        ),
        columns=(
            Column("Ready", f"{_READY}.status"),
            Column("Namespaces", ".spec.namespaces"),
            Column("Message", f"{_READY}.message"),
        ),
    ),
    Definition(
        kind=RESOURCE,
        short_name="fed",
        model=FederatedResource,
        user_editable=False,
        columns=(
            Column("Kind", ".status.kind"),
            Column("Healthy", f"{_HEALTHY}.status"),
            Column("Ready", ".status.readyReplicas", "integer"),
            Column("Replicas", ".status.replicas", "integer"),
            Column("Primary", ".status.primarySite"),
            Column("Reason", f"{_HEALTHY}.reason"),
            Column("Message", f"{_HEALTHY}.message", wide=True),
        ),
    ),
)
