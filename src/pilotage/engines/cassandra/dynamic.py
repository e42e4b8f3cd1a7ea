"""The settings of cassandra.yaml that a running server takes through JMX, in both 4.1 and 5.0."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pilotage.api.schema import Json
from pilotage.engines.cassandra.settings import present_name

SERVICE = "org.apache.cassandra.db:type=StorageService"
PROXY = "org.apache.cassandra.db:type=StorageProxy"
LARGEST = 2**31 - 1  # Anything larger might be taken now, and keep the server from starting later.

# What each unit is worth in the attribute's own. With no units, the setting is true or false.
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_KIBIBYTES = {"KiB": 1, "MiB": 1024}
_RATE = {"MiB/s": 1}
_COUNT = {"": 1}


class Attribute(NamedTuple):
    """The JMX attribute behind a setting. `default` is the server's own, or None if it works that out."""

    name: str
    units: Mapping[str, int]
    default: str | int | bool | None
    least: int = 0
    bean: str = SERVICE


ATTRIBUTES = {
    "request_timeout": Attribute("RpcTimeout", _MILLISECONDS, "10000ms", least=10),
    "read_request_timeout": Attribute("ReadRpcTimeout", _MILLISECONDS, "5000ms", least=10),
    "range_request_timeout": Attribute("RangeRpcTimeout", _MILLISECONDS, "10000ms", least=10),
    "write_request_timeout": Attribute("WriteRpcTimeout", _MILLISECONDS, "2000ms", least=10),
    "counter_write_request_timeout": Attribute("CounterWriteRpcTimeout", _MILLISECONDS, "5000ms", least=10),
    "truncate_request_timeout": Attribute("TruncateRpcTimeout", _MILLISECONDS, "60000ms", least=10),
    "cas_contention_timeout": Attribute("CasContentionTimeout", _MILLISECONDS, "1800ms", least=10),
    "compaction_throughput": Attribute("CompactionThroughputMbPerSec", _RATE, "64MiB/s"),
    "concurrent_compactors": Attribute("ConcurrentCompactors", _COUNT, None, least=1),
    "stream_throughput_outbound": Attribute("StreamThroughputMebibytesPerSec", _RATE, "24MiB/s"),
    "inter_dc_stream_throughput_outbound": Attribute(
        "InterDCStreamThroughputMebibytesPerSec", _RATE, "24MiB/s"
    ),
    "entire_sstable_stream_throughput_outbound": Attribute(
        "EntireSSTableStreamThroughputMebibytesPerSec", _RATE, "24MiB/s"
    ),
    "entire_sstable_inter_dc_stream_throughput_outbound": Attribute(
        "EntireSSTableInterDCStreamThroughputMebibytesPerSec", _RATE, "24MiB/s"
    ),
    "tombstone_warn_threshold": Attribute("TombstoneWarnThreshold", _COUNT, 1000),
    "tombstone_failure_threshold": Attribute("TombstoneFailureThreshold", _COUNT, 100_000),
    "batch_size_warn_threshold": Attribute("BatchSizeWarnThreshold", _KIBIBYTES, "5KiB"),
    "batch_size_fail_threshold": Attribute("BatchSizeFailureThreshold", _KIBIBYTES, "50KiB"),
    "hinted_handoff_throttle": Attribute("HintedHandoffThrottleInKB", _KIBIBYTES, "1024KiB"),
    "batchlog_replay_throttle": Attribute("BatchlogReplayThrottleInKB", _KIBIBYTES, "1024KiB"),
    "hinted_handoff_enabled": Attribute("HintedHandoffEnabled", {}, True, bean=PROXY),
    "max_hint_window": Attribute("MaxHintWindow", _MILLISECONDS, "3h", bean=PROXY),
    "incremental_backups": Attribute("IncrementalBackupsEnabled", {}, False),
    "snapshot_links_per_second": Attribute("SnapshotLinksPerSecond", _COUNT, 0),
    "native_transport_rate_limiting_enabled": Attribute("NativeTransportRateLimitingEnabled", {}, False),
    "native_transport_max_requests_per_second": Attribute(
        "NativeTransportMaxRequestsPerSecond", _COUNT, 1_000_000, least=1
    ),
}


def attribute_value(name: str, config: Json) -> int | bool | None:
    """Return what a setting's attribute must be under this config, or None if only a restart can set it."""
    if not (attribute := ATTRIBUTES.get(name)):
        return None
    if any(other != name and present_name(other) == name for other in config):  # It is there by its old name.
        return None
    if name == "concurrent_compactors" and config.get("concurrent_validations"):
        return None  # The server compares the two only when it starts.
    value = config.get(name, attribute.default)
    if not attribute.units:
        return value if isinstance(value, bool) else None
    match = re.fullmatch(r"(0|[1-9][0-9]{0,9})([A-Za-z/]*)", str(value))
    if not match or match[2] not in attribute.units:
        return None
    amount = int(match[1]) * attribute.units[match[2]]
    return amount if attribute.least <= amount < LARGEST else None


def differing(running: Json, wanted: Json) -> list[str]:
    """Return the names of the settings that differ."""
    return sorted(name for name in running.keys() | wanted.keys() if running.get(name) != wanted.get(name))


def taking(running: Json, wanted: Json, names: list[str]) -> Json:
    """Return the `running` settings, with the named ones as they are `wanted`."""
    kept = {name: value for name, value in running.items() if name not in names}
    return kept | {name: wanted[name] for name in names if name in wanted}


def without_restart(running: Json, wanted: Json) -> Json:
    """Return the settings that come closest to the `wanted` ones with no restart."""
    names = [name for name in differing(running, wanted) if attribute_value(name, wanted) is not None]
    return taking(running, wanted, names)
