"""What Valgrind's Memcheck and perch's have found, in one form."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from scripts.processes import Word

LEAK_KINDS = "definite,indirect,possible"


@dataclass(frozen=True)
class Frame:
    function: str | None
    module: str
    file: str | None
    line: int | None


Stack = tuple[Frame, ...]


@dataclass(frozen=True)
class Finding:
    kind: str
    stack: Stack
    size: int | None  # of an access or a leak
    block: tuple[Stack, ...]  # where it was freed, if it was, and allocated


def valgrind_command(report: Path) -> list[Word]:
    return ["valgrind", "--quiet", "--vgdb=no", "--leak-check=full",
            f"--show-leak-kinds={LEAK_KINDS}", "--xml=yes", f"--xml-file={report}"]


def perch_command(perch: Path, report: Path, *options: Word) -> list[Word]:
    return [perch, "run", "-t", "memcheck", "--json", "-o", report, *options]


def _stack_in_xml(stack: ElementTree.Element) -> Stack:
    return tuple(Frame(frame.findtext("fn"), Path(frame.findtext("obj", "")).name,
                       frame.findtext("file"), int(frame.findtext("line", 0)) or None)
                 for frame in stack)


def _finding_in_xml(error: ElementTree.Element) -> Finding:
    what = error.findtext("what") or error.findtext("xwhat/text") or ""
    size = re.match(r"(?:Invalid \w+ of size |[\d,]+ \(|)([\d,]+)", what)
    stack, *block = map(_stack_in_xml, error.iter("stack"))
    return Finding(error.findtext("kind", ""), stack,
                   int(size[1].replace(",", "")) if size else None, tuple(block))


def found_by_valgrind(report: Path) -> list[Finding]:
    """A forked child's file lacks the start of the document."""
    errors = re.findall(r"(?s)<error>.*?</error>", report.read_text())
    return [_finding_in_xml(ElementTree.fromstring(error)) for error in errors]


def _stack_in_json(frames: Iterable[dict[str, Any]]) -> Stack:
    return tuple(Frame(frame["function"], Path(frame["module"] or "").name,
                       frame["file"] and Path(frame["file"]).name, frame["line"])
                 for frame in frames)


def found_by_perch(report: Path) -> list[Finding]:
    return [Finding(error["kind"], _stack_in_json(error["stack"]),
                    error.get("size", error.get("bytes")),
                    tuple(_stack_in_json(stack) for event in ("freed", "allocated")
                          if (stack := (error.get("block") or {}).get(event))))
            for error in json.loads(report.read_text())["errors"]]


def _gist(finding: Finding) -> tuple[object, ...]:
    """Which block of a lost structure counts as its head depends on the layout of the heap."""
    if finding.kind.startswith("Leak"):
        return finding.kind == "Leak_PossiblyLost", finding.stack[1].module, finding.stack[1].line
    return finding.kind, finding.stack[0].module, finding.stack[0].line


def beyond(ours: Iterable[Finding], theirs: Iterable[Finding]) -> list[Finding]:
    known = set(map(_gist, theirs))
    return [finding for finding in ours if _gist(finding) not in known]
