"""Tells a leak of perch's from a server's own growth.

What bears perch's name is looked for after every attachment. This is for what does not. A busy
server takes and gives back resources now and then, whereas a leak takes some every time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from scripts.processes import require
from soak import tree

RESOURCES = ("mappings", "mapped_kib", "descriptors", "threads")
WARM_UP_RISES = 5


@dataclass
class Trend:
    """How one resource changed across attachments."""

    rises: int = 0
    falls: int = 0
    net: int = 0

    def add(self, change: int) -> None:
        self.rises += change > 0
        self.falls += change < 0
        self.net += change


def _usage(pid: int) -> dict[str, int]:
    mappings = tree.mappings(pid)
    amounts = (len(mappings), sum(len(tree.span(mapping)) for mapping in mappings) // 1024,
               len(tree.descriptors(pid)), len(tree.threads(pid)))
    return dict(zip(RESOURCES, amounts))


def _usage_of_living(pids: list[int]) -> dict[int, dict[str, int]]:
    return {pid: usage for pid in pids if (usage := _usage(pid))["mappings"]}


@contextmanager
def tracking(pids: list[int], trends: dict[str, Trend]) -> Iterator[None]:
    """Adds the change over the block, in the processes that live through it."""
    before = _usage_of_living(pids)
    yield
    after = _usage_of_living(pids)
    for resource in RESOURCES:
        change = sum(after[pid][resource] - before[pid][resource] for pid in after if pid in before)
        trends.setdefault(resource, Trend()).add(change)


def require_no_leak(trends: dict[str, Trend], attachments: int) -> None:
    for resource, trend in trends.items():
        require(trend.rises - trend.falls <= WARM_UP_RISES + attachments // 2,
                f"the server's {resource} keep growing over {attachments} attachments: {trend}")
