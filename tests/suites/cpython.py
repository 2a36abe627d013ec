"""CPython's regression tests, from Debian's libpython3.11-testsuite."""

from pathlib import Path
from xml.etree import ElementTree

from scripts.processes import Word
from tests.suites.subject import PASSED, SKIPPED, Outcomes, Subject

PYTHON = "/usr/bin/python3"
REPORT = "report.xml"

# Longest first, so that parallel jobs end together.
MODULES = ["test_subprocess", "test_signal", "test_selectors", "test_threading", "test_poll",
           "test_os", "test_select", "test_epoll"]
STARTING_PYTHONS = {"test_subprocess", "test_signal", "test_threading", "test_os"}


def _outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return PASSED if case.find("skipped") is None else SKIPPED


class Module(Subject):
    timeout = 900

    def command(self, folder: Path) -> list[Word]:
        return [PYTHON, "-B", "-E", "-m", "test", "--verbose3", "--tempdir", folder,
                "--junit-xml", folder / REPORT, self.name]

    def outcomes(self, folder: Path, status: int, output: str) -> Outcomes:
        if not (folder / REPORT).exists():
            return {self.name: f"exited with {status} and no report"}
        cases = ElementTree.parse(folder / REPORT).iter("testcase")
        outcomes = {case.attrib["name"].removeprefix("test."): _outcome(case)
                    for case in cases if "name" in case.attrib}
        is_explained = status == 0 or "failed" in outcomes.values()
        return outcomes | {self.name: PASSED if is_explained else f"exited with {status}"}

    def missing_workers(self, traced_commands: list[str]) -> str | None:
        runners = [command for command in traced_commands if REPORT in command]
        others = [command for command in traced_commands if REPORT not in command]
        if not runners:
            return "the test runner"
        if self.name in STARTING_PYTHONS and not any(PYTHON in command for command in others):
            return "the interpreters that the tests start"
        return None


def modules() -> list[Subject]:
    return [Module(name) for name in MODULES]
