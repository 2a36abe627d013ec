"""Accuracy: how much of a full trace's edge profile a sampled one has."""

import json
from collections import Counter

from bench.database import Database
from bench.modes import duration, perch_command
from bench.rig import Rig
from scripts.processes import require

Profile = dict[tuple[str, ...], float]  # each edge's share


def profile(rig: Rig) -> Profile:
    """Of the last trace. The edges are both ways of each conditional branch, and the calls."""
    report = json.loads(rig.perch.run("report", rig.trace, "--json"))
    counts = Counter[tuple[str, ...]]()
    for branch in report["branches"]:
        module, address = branch["module"], branch["address"]
        counts[module, address, "taken"] += branch["taken"]
        counts[module, address, "not taken"] += branch["count"] - branch["taken"]
    for call in report["calls"]:
        counts[call["module"], call["caller"], call["callee_module"],
               call["callee_address"]] += call["count"]
    total = counts.total()
    require(total, "perch recorded nothing")
    return {edge: count / total for edge, count in counts.items()}


def full_profile(rig: Rig, db: Database, seconds: float) -> Profile:
    with db.running():
        db.under(perch_command(rig, "full", "-d", duration(seconds), "-p", db.server.pid), seconds)
    return profile(rig)


def overlap(sampled: Profile, full: Profile) -> float:
    return sum(min(share, full.get(edge, 0)) for edge, share in sampled.items())
