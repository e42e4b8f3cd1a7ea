"""Draw a drill's writes over time, in text."""

import math
from collections.abc import Sequence

HEIGHT = 6
BLOCKS = " ▁▂▃▄▅▆▇█"
MARGIN = 7


def chart(writes: Sequence[int], slot: float, gap_start: float, gap: float, width: int = 72) -> list[str]:
    """Return the lines of a bar chart with the gap marked.

    `writes` counts the acknowledged writes in each `slot` seconds.
    """
    span = max(1, math.ceil(len(writes) / max(10, width - MARGIN - 1)))
    groups = [writes[at : at + span] for at in range(0, len(writes), span)]
    rates = [sum(group) / len(group) / slot for group in groups]
    top = max(rates, default=0) or 1
    # Rounded up, so that only a time with no writes at all is blank.
    eighths = [math.ceil(rate / top * HEIGHT * 8) for rate in rates]
    rows = [
        f"{f'{top:.0f}' if row == HEIGHT - 1 else '':>{MARGIN - 1}} │"
        + "".join(BLOCKS[min(8, max(0, height - row * 8))] for height in eighths).rstrip()
        for row in reversed(range(HEIGHT))
    ]
    first = min(len(rates) - 1, round(gap_start / slot / span))
    length = max(1, round(gap / slot / span))
    end = f"{len(writes) * slot:.1f} s"
    return [
        "Acknowledged writes a second",
        *rows,
        f"{0:>{MARGIN - 1}} └" + ("─" * first + "━" * length).ljust(len(rates), "─")[: len(rates)],
        " " * (MARGIN + 1) + "0 s" + end.rjust(len(rates) - 3),
        " " * (MARGIN + 1 + first) + f"↑ gap {gap:.2f} s",
    ]
