"""perch adapt, on a service that misbehaves on request. The judge's own tests need no clock."""

import json
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agents import running_agent
from harness import (AS_NOBODY, HANG_SECONDS, Process, TestCase, Word, background, output_of, perch,
                     perch_path, program, require_root, run, sound_info, wait_until)

Report = dict[str, Any]

BASELINE_US = 3_000_000
HOSTILE = "<script>\x1b[31m"


def findings_of(report: Report, culprit: str) -> list[Report]:
    return [finding for finding in report["findings"] if finding["culprit"] == culprit]


def has_traced(kind: str, of: str) -> Callable[[Report], bool]:
    return lambda report: any((look["kind"], look["of"]) == (kind, of) for look in report["traced"])


class Adapt(TestCase):
    @contextmanager
    def service(self, *command: Word) -> Iterator[Process]:
        with background(*command, stdout=subprocess.PIPE, cwd=self.folder) as process:
            assert process.stdout
            self.assertEqual(process.stdout.readline(), "ready\n")
            yield process

    def await_report(self, condition: Callable[[Report], object], what: str) -> None:
        """Reads the trace while it grows, and not so often as to upset the service."""
        def holds() -> object:
            time.sleep(0.3)
            result = run(perch_path(), "report", self.trace, "--json")
            return not result.returncode and condition(json.loads(result.stdout))
        wait_until(holds, what)

    def upset(self, service: Process, until: Callable[[Report], object], *options: Word,
              command: Sequence[Word] = ()) -> Report:
        with background(*(command or [perch_path()]), "adapt", "--json", "--budget=20%", "-o",
                        self.trace, "-p", service.pid, *options, stdout=subprocess.PIPE) as adapt:
            self.await_report(lambda report: report.get("sampled_us", 0) >= BASELINE_US,
                              "it has learned")
            service.send_signal(signal.SIGUSR1)
            self.await_report(until, "it has found the fault")
            adapt.send_signal(signal.SIGINT)
            report: Report = json.loads(adapt.communicate(timeout=HANG_SECONDS)[0])
        self.assertEqual((adapt.returncode, service.poll()), (0, None))
        self.assertNotIn("perch", Path(f"/proc/{service.pid}/maps").read_text()
                         .replace(str(self.folder), "").replace(str(program("moody")), ""))
        return report

    def timeline(self, category: str) -> list[Report]:
        events = json.loads(self.export("perfetto").read_text())["traceEvents"]
        return [event for event in events if event["cat"] == category]

    def test_busy_function_gets_probes_and_branches(self) -> None:
        latency = self.folder / "latency"
        latency.write_text("p99 = 1.5 ms\n")
        with self.service(program("moody"), "scan") as service:
            report = self.upset(service, has_traced("branches", "scan_everything"), "--branches",
                                self.folder, "--latency-file", latency)
        finding = findings_of(report, "scan_everything")[0]
        self.assertEqual(finding["evidence"]["stack"][1:4], ["scan_everything", "handle", "serve"])
        self.assertEqual(finding["evidence"]["activity"], "running")
        self.assertEqual(finding["thread"],
                         {"pid": service.pid, "tid": service.pid, "name": "moody"})
        self.assertEqual(json.loads(perch("adapt", "--replay", self.trace, "--json")), report)
        self.assertFalse(json.loads(perch("adapt", "--replay", self.trace, "--json", "--beta=999"))
                         ["findings"])
        self.assertIn("scan_everything", perch("adapt", "--replay", self.trace, "--rule=cv"))

        probes, branches = (look for look in report["traced"] if look["of"] == "scan_everything")
        calls = self.timeline("user")
        self.assertEqual([(call["name"], call["tid"]) for call in calls],
                         [("scan_everything", service.pid)] * probes["events"])
        self.assertTrue(probes["start_us"] < calls[0]["ts"] < probes["end_us"])
        (kept,) = self.folder.glob("branches-*.trace")
        self.assertEqual(sound_info(kept)["branches"], branches["events"])
        self.assertEqual({event["args"]["value"] for event in self.timeline("gauge")
                          if event["name"] == "latency"}, {1.5})

    def test_blocked_child_in_a_container(self) -> None:
        """Its file is only in its own namespace, and has a hostile name."""
        require_root()
        (self.folder / "inside").mkdir()
        script = 'mount -t tmpfs none inside && cp "$0" "inside/$1" && exec "inside/$1" lock child'
        with self.service("unshare", "--mount", "sh", "-c", script, program("moody"),
                          HOSTILE) as service:
            report = self.upset(service, lambda so_far: findings_of(so_far, "wait_for_lock"),
                                "--children", "--latency-command", "echo 7")
        finding = findings_of(report, "wait_for_lock")[0]
        self.assertEqual(finding["evidence"]["activity"], "blocked")
        self.assertEqual(finding["component"], "scheduler and futex")
        self.assertIn("wait_for_lock handle serve", " ".join(finding["evidence"]["stack"]))
        self.assertEqual({event["args"]["value"] for event in self.timeline("gauge")
                          if event["name"] == "latency"}, {7})

        text, page = perch("report", self.trace), perch("report", self.trace, "--html", "-o-")
        self.assertIn(r"<script>\x1b[31m", text)
        self.assertIn(r"&#60;script&#62;\x1b[31m", page)
        self.assertNotIn("<script", page)
        self.assertEqual(page.count("<svg"), len(report["findings"]))

    def test_kernel_component_gets_tracepoints(self) -> None:
        require_root()
        disk = "block and file system"
        mounts = Path("/proc/mounts").read_text()
        on_disk = program("moody").parent  # the test's folder may be in memory
        with self.service("env", "-C", on_disk, program("moody"), "file") as service:
            report = self.upset(service, has_traced("tracepoints", disk), "--no-probes")
        self.assertTrue(findings_of(report, "rewrite_file"))
        self.assertTrue(findings_of(report, f"kernel: {disk}"))
        self.assertEqual({look["kind"] for look in report["traced"]}, {"tracepoints"})
        hits = self.timeline("kernel")
        self.assertEqual({hit["pid"] for hit in hits}, {service.pid})
        self.assertIn("filemap:mm_filemap_add_to_page_cache", {hit["name"] for hit in hits})
        self.assertEqual(Path("/proc/mounts").read_text().count("tracefs"), mounts.count("tracefs"))

    def test_without_privilege_it_goes_on(self) -> None:
        require_root()
        with self.service(*AS_NOBODY, self.copy(program("moody")), "lock") as service:
            report = self.upset(service, lambda so_far: findings_of(so_far, "wait_for_lock"),
                                command=[*AS_NOBODY, self.copy(perch_path())])
        self.assertIn("kernel events are left out", str(report["notes"]))

    def test_agent(self) -> None:
        pid_file = self.folder / "pid"
        with self.service(program("moody"), "scan") as service:
            pid_file.write_text(f"{service.pid}\n")
            with running_agent(self.folder / "shelf", "--adapt", "--pid-file", pid_file) as agent:
                agent.wait_for_more_traces()
                agent.stop()
        self.assertGreater(json.loads(perch("report", agent.traces()[0], "--json"))["samples"], 0)

    def test_it_ends_with_its_target(self) -> None:
        with (background("sleep", HANG_SECONDS) as sleeper,
              background(perch_path(), "adapt", "-o", self.trace, "-p", sleeper.pid,
                         stdout=subprocess.PIPE) as adapt):
            wait_until(self.trace.exists, "it watches")
            sleeper.kill()
            self.assertIn("No findings", adapt.communicate(timeout=HANG_SECONDS)[0])
        self.assertRegex(perch("info", self.trace), "(?s)adaptive.*target_exited")
        self.assert_error(run(perch_path(), "report", self.trace, "--paths"), "only findings")
        self.assert_error(run(perch_path(), "export", self.trace, "--format=bolt", "-o-"),
                          "perfetto")

    def test_mistakes(self) -> None:
        for about, *options in (
                ["no process"], ["--top", "-p1", "--top=5"], ["--depth", "-p1", "--depth=129"],
                ["--interval", "-p1", "--interval=1s"], ["rule", "-p1", "--rule=magic"],
                ["one of them", "-p1", "--beta=5", "--false-alarms=1"], ["--beta", "--beta=nan"],
                ["replay", "--replay=x", "-d1s"], ["unexpected", "-p1", "--", "ls"]):
            self.assert_error(run(perch_path(), "adapt", *options), about, status=2)
        self.record("true")
        before = output_of("cksum", self.trace)
        self.assert_error(run(perch_path(), "adapt", "--replay", self.trace), "nothing to replay")
        with background("sleep", HANG_SECONDS) as sleeper:
            for option in ("--latency-file", "--branches"):
                self.assert_error(run(perch_path(), "adapt", "-o", self.trace, "-p", sleeper.pid,
                                      option, self.folder / "absent"), "absent")
        self.assertEqual(output_of("cksum", self.trace), before)
