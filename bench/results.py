"""The samples of each row, kept in a JSON file as they come.

A sample is a dataclass whose fields are plain JSON. Every figure is derived from the samples, so
rows can be measured at different times, and more rounds can be added to one.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from bench.summary import Summary
from scripts.processes import Failure

Sample = TypeVar("Sample")
Samples = Iterator[object]


@dataclass(frozen=True)
class Omission:
    """Something that this machine cannot measure."""

    text: str


@dataclass(frozen=True)
class Problem:
    """Something that went wrong, and makes the benchmark fail."""

    text: str


class Results:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._rows: dict[str, dict[str, Any]] = {}
        if path and path.exists():
            self.merge(path)

    def __contains__(self, row: str) -> bool:
        return row in self._rows

    def _samples(self, row: str) -> list[dict[str, Any]]:
        samples: list[dict[str, Any]] = self._rows.setdefault(row, {"samples": []})["samples"]
        return samples

    def _save(self) -> None:
        if self._path:
            draft = self._path.with_name(self._path.name + ".new")
            draft.write_text(json.dumps({"rows": self._rows}) + "\n")
            draft.replace(self._path)

    def merge(self, path: Path) -> None:
        try:
            for row, saved in json.loads(path.read_text())["rows"].items():
                self._samples(row).extend(saved["samples"])
                self._rows[row] = saved | {"samples": self._samples(row)}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Failure(f"cannot read results from {path} ({error!r}); name another file")

    def forget(self, row: str) -> None:
        self._rows.pop(row, None)

    def add(self, row: str, sample: Any) -> None:
        self._samples(row).append({"kind": type(sample).__name__} | asdict(sample))
        self._save()

    def of(self, row: str, kind: type[Sample]) -> list[Sample]:
        return [kind(**{key: value for key, value in sample.items() if key != "kind"})
                for sample in self._rows.get(row, {}).get("samples", [])
                if sample["kind"] == kind.__name__]

    def conclude(self, row: str, summary: Summary) -> None:
        self._rows[row] = {"goals": [asdict(goal) for goal in summary.goals],
                           "text": str(summary), "samples": self._samples(row)}
        self._save()
