"""A Cassandra cluster as the command line sees it."""

import msgspec

from pilotage.api.schema import Json
from pilotage.client.engine import Client
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Report


class Cassandra(Client):
    """Gives `pilotage status` the columns and notes of a Cassandra member."""

    name = infix = names.ENGINE
    process = "java"

    def columns(self, report: Json) -> Json:
        facts = msgspec.convert(report, Report)
        place = facts.volume.place
        return {
            "datacenter": place.datacenter if place else "",
            "rack": place.rack if place else "",
            "load": format_size(facts.load) if facts.load else "",
            "host id": facts.volume.host_id,
        }

    def notes(self, report: Json) -> list[str]:
        facts = msgspec.convert(report, Report)
        down = [f"sees {facts.sight.owners[host_id]} as down" for host_id in facts.sight.down]
        return [note for note in (*down, facts.progress, facts.error, facts.repair_warning) if note]


def format_size(count: int) -> str:
    """Format a number of bytes in KiB, MiB, GiB or TiB."""
    power = max(1, min(4, (count.bit_length() - 1) // 10))
    return f"{count / 1024**power:.1f} {' KMGT'[power]}iB"
