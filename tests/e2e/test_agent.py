"""perch agent keeps services under recording. Each is a private copy, so that no other matches."""

import os
from pathlib import Path

import procfs
from agents import Agent, running_agent
from harness import (TestCase, Word, perch_path, processes_in, program, require_root, run,
                     sound_info, wait_until)
from spinner import spinning

MIB = 1 << 20


def wait_for_trace_of(agent: Agent, pid: int, service: str = "*") -> None:
    def has_come() -> bool:
        return any(pid in processes_in(trace) for trace in agent.traces(service)[-1:])

    wait_until(has_come, f"a trace of {service} had {pid}")


class Agents(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.executable, self.shelf = self.copy(program("spin")), self.folder / "traces"

    def test_executable_across_restarts(self) -> None:
        with running_agent(self.shelf, "--exe", self.executable) as agent:
            for _ in range(2):
                with spinning(self.executable) as service:
                    wait_for_trace_of(agent, service.pid, "spin")
            with spinning(self.executable) as service:
                wait_until(lambda: procfs.has_perch_mapped(service.pid), "the agent attached")
                agent.stop()
                self.assertFalse(procfs.has_perch_mapped(service.pid))
        self.assertEqual(sorted(self.shelf.iterdir()), agent.traces())
        for trace in agent.traces():
            self.assertEqual(trace.stat().st_mode & 0o077, 0)
            sound_info(trace)

    def test_pid_file(self) -> None:
        pid_file = self.folder / "db.pid"
        with running_agent(self.shelf, "--pid-file", pid_file) as agent:
            for _ in range(2):
                with spinning(self.executable) as service:
                    pid_file.write_text(f"{service.pid}\n")
                    wait_for_trace_of(agent, service.pid, "db")
            agent.stop()

    def test_stale_pid_file_is_ignored(self) -> None:
        pid_file = self.folder / "db.pid"
        with spinning(self.executable) as stranger:
            pid_file.write_text(f"{stranger.pid}\n")
            os.utime(pid_file, (1, 1))
            with running_agent(self.shelf, "--pid-file", pid_file) as agent:
                wait_until(lambda: "waiting" in agent.log(), "the agent had looked")
                agent.stop()
        self.assertEqual(agent.traces(), [])

    def test_cgroup(self) -> None:
        require_root()
        group = next(path for path in map(Path, ("/sys/fs/cgroup", "/sys/fs/cgroup/freezer"))
                     if (path / "cgroup.procs").exists()) / self.folder.name
        group.mkdir()
        self.addCleanup(group.rmdir)
        with spinning(self.executable) as member, spinning(self.executable) as outsider:
            (group / "cgroup.procs").write_text(str(member.pid))
            with running_agent(self.shelf, "--cgroup", f"web={group}") as agent:
                wait_for_trace_of(agent, member.pid, "web")
                agent.stop()
        self.assertNotIn(outsider.pid, processes_in(agent.traces()[0]))

    def test_oldest_traces_make_room(self) -> None:
        self.shelf.mkdir()
        old = [self.shelf / f"spin-2001010{day}T000000.000Z.trace" for day in range(1, 7)]
        for path in (*old, self.shelf / "notes.trace"):
            path.write_bytes(bytes(MIB))
        with (spinning(self.executable),
              running_agent(self.shelf, "--exe", self.executable, "--max-disk=4M") as agent):
            agent.wait_for_more_traces()
            agent.stop()
        self.assertEqual([path for path in old if path.exists()], old[-2:])
        self.assertLess(sum(path.stat().st_size for path in agent.traces()), 4 * MIB)
        self.assertTrue((self.shelf / "notes.trace").exists())

    def test_killed_agent_leaves_its_trace_to_the_next(self) -> None:
        options = ("--exe", self.executable, "--period=1h")
        with spinning(self.executable) as service, running_agent(self.shelf, *options) as agent:
            wait_until(lambda: any("Hottest" in run(perch_path(), "report", part).stdout
                                   for part in self.shelf.glob("*.part")), "branches came")
            self.assert_error(run(perch_path(), "agent", "-o", self.shelf, *options),
                              "another agent")
            agent.process.kill()
            wait_until(lambda: not procfs.has_perch_mapped(service.pid), "the recorder left")
        with running_agent(self.shelf, *options) as agent:
            wait_until(agent.traces, "the trace was kept")
            agent.stop()
        self.assertGreater(sound_info(agent.traces()[0])["branches"], 0)

    def test_bad_requests(self) -> None:
        agent: list[Word] = [perch_path(), "agent", "-o", self.shelf]
        self.assert_error(run(*agent), "service", status=2)
        agent += ["--exe", self.executable]
        self.assert_error(run(*agent, "--exe", self.executable), "two services", status=2)
        self.assert_error(run(*agent, "--max-disk=1K"), "--max-disk", status=2)
        self.assert_error(run(*agent, "--clickhouse", "ftp://127.0.0.1"), "HTTP")
