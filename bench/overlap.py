"""Accuracy: how much of a full trace's edge profile a sampled one has."""

import json
from collections import Counter

from bench.database import Database
from bench.modes import duration, perch_command
from bench.rig import Rig
from scripts.processes import require

Profile = dict[tuple[str, ...], float]  # each edge's share


def profile(rig: Rig) -> Profile:
    """Of the last trace, with every edge. An edge into another module has no target."""
    report = json.loads(rig.perch.run("report", rig.trace, "--json"))
    counts = Counter[tuple[str, ...]]()
    for branch in report["branches"]:
        counts[branch["module"], branch["address"]] += branch["count"] - branch["taken"]
    for module in {function["module"] for function in report["functions"] if function["branches"]}:
        records = rig.perch.run("export", rig.trace, "--format=bolt", "--unscaled", "--module",
                                module, "-o", "-")
        for kind, source, target, count, *_ in map(str.split, records.splitlines()):
            if kind == "B" and source != "X:0":
                counts[module, source, target] += int(count)
    total = counts.total()
    require(total, "perch recorded nothing")
    return {edge: count / total for edge, count in counts.items()}


def full_profile(rig: Rig, db: Database, seconds: float) -> Profile:
    with db.running():
        db.under(perch_command(rig, "full", "-d", duration(seconds), "-p", db.server.pid), seconds)
    return profile(rig)


def overlap(sampled: Profile, full: Profile) -> float:
    return sum(min(share, full.get(edge, 0)) for edge, share in sampled.items())
