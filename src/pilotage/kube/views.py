"""The few fields of built-in objects that Pilotage reads. Decoding no more keeps the caches small."""

from msgspec import field

from pilotage.api.meta import DEFAULT_CONTAINER, Metadata
from pilotage.api.schema import Json, Model

_STUCK = ("BackOff", "Error", "ErrImage", "InvalidImageName")


class Condition(Model, frozen=True):
    """A condition of a pod, a claim or a node."""

    type: str
    status: str
    reason: str = ""
    message: str = ""


def _condition(conditions: tuple[Condition, ...], name: str) -> Condition:
    return next((condition for condition in conditions if condition.type == name), Condition(name, "Unknown"))


class Waiting(Model, frozen=True):
    """Why a container, or a whole pod, does not run yet."""

    reason: str = ""
    message: str = ""


class Terminated(Model, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    finished_at: str | None = None


class ContainerState(Model, frozen=True):
    waiting: Waiting | None = None
    terminated: Terminated | None = None


class ContainerStatus(Model, frozen=True):
    name: str
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0

    @property
    def stuck(self) -> Waiting | None:
        """Why the container waits, if that is an error and not a normal start."""
        waiting = self.state.waiting
        return waiting if waiting and any(word in waiting.reason for word in _STUCK) else None


class Container(Model, frozen=True):
    name: str = ""
    image: str = ""


class PodSpec(Model, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] = ()


class PodStatus(Model, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    pod_ip: str = field(default="", name="podIP")
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Model, frozen=True):
    """The fields of a Pod that Pilotage reads."""

    metadata: Metadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def ready(self) -> bool:
        return _condition(self.status.conditions, "Ready").status == "True"

    def runs(self, container: str) -> bool:
        """Whether the pod is Running, and this container is not waiting to start."""
        waiting = [status.name for status in self.status.container_statuses if status.state.waiting]
        return self.status.phase == "Running" and container not in waiting

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def server(self) -> ContainerStatus | None:
        """The status of the server's container, which is the default one."""
        name = self.metadata.annotations.get(DEFAULT_CONTAINER)
        return next((status for status in self.status.container_statuses if status.name == name), None)

    @property
    def unscheduled(self) -> Waiting | None:
        """Why the scheduler cannot place the pod, if it cannot."""
        scheduled = _condition(self.status.conditions, "PodScheduled")
        return Waiting(scheduled.reason, scheduled.message) if scheduled.status == "False" else None

    @property
    def trouble(self) -> Waiting | None:
        """What keeps the pod from running: it cannot be scheduled, or a container is stuck."""
        return self.unscheduled or next(
            filter(None, (container.stuck for container in self.containers)), None
        )


class Amounts(Model, frozen=True):
    storage: str = "0"


class ClaimResources(Model, frozen=True):
    requests: Amounts = Amounts()


class ClaimSpec(Model, frozen=True):
    resources: ClaimResources = ClaimResources()
    storage_class_name: str | None = None
    volume_name: str = ""
    data_source: dict[str, str | None] | None = None
    selector: Json | None = None


class ClaimCondition(Condition, frozen=True):
    last_transition_time: str | None = None


class ClaimStatus(Model, frozen=True):
    phase: str = "Pending"
    capacity: Amounts = Amounts()
    conditions: tuple[ClaimCondition, ...] = ()


class Claim(Model, frozen=True):
    """The fields of a PersistentVolumeClaim that Pilotage reads."""

    metadata: Metadata
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def resize_pending_since(self) -> str:
        """Since when the volume has been larger than its file system, or "" if it is not."""
        for condition in self.status.conditions:
            if condition.type == "FileSystemResizePending" and condition.status == "True":
                return condition.last_transition_time or ""
        return ""


class NodeSpec(Model, frozen=True):
    unschedulable: bool = False


class NodeStatus(Model, frozen=True):
    conditions: tuple[Condition, ...] = ()


class NodeLabels(Model, frozen=True):
    zone: str = field(default="", name="topology.kubernetes.io/zone")


class NodeMetadata(Model, frozen=True):
    labels: NodeLabels = NodeLabels()


class Node(Model, frozen=True):
    """The fields of a Node that Pilotage reads. It has no resourceVersion, so a heartbeat is not a change."""

    metadata: NodeMetadata = NodeMetadata()
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def ready(self) -> bool:
        return _condition(self.status.conditions, "Ready").status == "True"
