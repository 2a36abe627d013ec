"""Probes that are patched into a program's own code, and the same ones from the cache."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import procfs
import tallies
from harness import (CHILDREN, HANG_SECONDS, SLOWDOWN, TestCase, Word, perch, perch_path,
                     preloading, program, sound_info, symbols, wait_until)
from talker import Talker, talking
from target import running

ROUNDS = 200_000 // SLOWDOWN
PER_ROUND = ("entries", "returns", "handled", "matched", "records")


class Counts(TestCase):
    """Signals come at any point of a gate or a handler, and their handlers hit probes too."""

    def assert_exact(self, name: str, *options: str, native: bool, rounds: int = ROUNDS) -> None:
        outcome = tallies.launch([program("probed"), 4, rounds, "stormy", "forking"], name,
                                 *options)
        counts = outcome.counts
        self.assertEqual({key: counts[key] for key in PER_ROUND},
                         dict.fromkeys(PER_ROUND, counts["rounds"]))
        self.assertEqual((counts["hundredth"], counts["once"], counts["misread"]), (4, 1, 0))
        self.assertEqual(outcome.was_native, native)

    def test_function_with_a_frame(self) -> None:
        self.assert_exact("framed", native=True)

    def test_return_within_the_bytes_of_the_entry_s_jump(self) -> None:
        self.assert_exact("tiny", native=True)

    def test_tail_call(self) -> None:
        self.assert_exact("tail", native=True)

    def test_indirect_tail_call_needs_the_cache(self) -> None:
        self.assert_exact("indirect_tail", native=False)

    def test_from_the_cache(self) -> None:
        self.assert_exact("framed", "cached", native=False)

    def test_bad_pointers_are_read_as_nothing(self) -> None:
        self.assert_exact("framed", "stray", native=True, rounds=500)

    def test_beside_a_trace(self) -> None:
        shown = self.record(program("probed"), 2, ROUNDS // 10, "stormy",
                            options=("--full", *tallies.tool("framed")))
        counts = tallies.Outcome.of(shown, "").counts
        self.assertEqual(counts["matched"], counts["rounds"])
        self.assertEqual(sound_info(self.trace)["lost"], 0)

    def test_children(self) -> None:
        line = f"{program('probed')} 2 1000 & {program('probed')} 1 500; wait"
        outcome = tallies.launch(["sh", "-c", line], "framed", flags=CHILDREN)
        self.assertEqual((outcome.counts["matched"], outcome.was_native), (2500, True))


class Oddities(TestCase):
    def assert_exact(self, *words: Word, name: str = "probed") -> tallies.Outcome:
        outcome = tallies.launch([program("oddities"), *words], name, "stray")
        counts = outcome.counts
        self.assertEqual({key: counts[key] for key in PER_ROUND},
                         dict.fromkeys(PER_ROUND, counts["rounds"]))
        return outcome

    def test_deep_recursion_through_a_tail_call(self) -> None:
        self.assert_exact("recurse")

    def test_another_process_in_the_same_memory(self) -> None:
        self.assert_exact("share")

    def test_argument_is_unmapped_with_faults_blocked(self) -> None:
        self.assert_exact("unmap")

    def test_argument_goes_while_it_is_read(self) -> None:
        self.assert_exact("race")

    def test_no_padding_after_a_return(self) -> None:
        self.assertTrue(self.assert_exact("tight", name="tight").was_native)

    def test_plugins_take_turns_at_one_address(self) -> None:
        self.assert_exact("reload", program("libdoubling.so"), program("libsquaring.so"),
                          name="plugin_apply")


class Returns(TestCase):
    """These programs move stacks, or walk them by their return addresses."""

    def counts_in(self, name: str, function: str) -> dict[str, int]:
        both = []
        for options in ((), ("cached",)):
            shown = self.folder / "counts"
            with running(perch_path(), "run", "-o", shown, *tallies.tool(function, *options), "--",
                         program(name)) as target:
                target.advance(rounds=2)
            both.append(tallies.Outcome.of(shown.read_text(), "").counts)
        return {key: min(counts[key] for counts in both) for key in PER_ROUND}

    def test_exceptions(self) -> None:
        counts = self.counts_in("unwinding", "*throw_from")
        self.assertEqual((counts["entries"] > 0, counts["returns"]), (True, 0))

    def test_fibres(self) -> None:
        self.assertGreater(self.counts_in("migrating_fibres", "descend")["returns"], 0)

    def test_go(self) -> None:
        self.assertGreater(self.counts_in("runtimes/goroutines", "main.descend")["returns"], 0)


def layout(pid: int) -> tuple[object, ...]:
    return procfs.code(pid), procfs.descriptors(pid)


@contextmanager
def busy(*habits: str) -> Iterator[Talker]:
    with talking(program("probed"), 2, 0, *habits) as target:
        target.hear()
        yield target


def is_patched(target: Talker, before: dict[int, bytes]) -> bool:
    """Only the program's own code counts, which is the first."""
    return procfs.code(target.pid)[min(before)] != before[min(before)]


class Leaving(TestCase):
    def test_every_byte_is_restored(self) -> None:
        with busy("stormy") as target:
            before = layout(target.pid)
            with tallies.attached(target.pid, "tiny", f"flicker={300 // SLOWDOWN}") as tool:
                outcome = tool.finished()
            self.assertTrue(outcome.was_native)
            self.assertGreater(outcome.counts["handled"], 0)
            self.assertEqual(layout(target.pid), before)
            procfs.require_no_trace_of_perch(target.pid)

    def test_hit_once_probe_goes_by_itself(self) -> None:
        """Both go in together, and main is not called again."""
        main = symbols(program("probed"))["main"]
        with busy() as target:
            start, before = min(procfs.code(target.pid).items())
            bias = int(procfs.maps(target.pid).partition("-")[0], 16)

            def only_main_is_patched() -> bool:
                pairs = enumerate(zip(before, procfs.code(target.pid)[start]), start - bias)
                return {address in main for address, (old, new) in pairs if old != new} == {True}

            with tallies.attached(target.pid, "framed+main", "once") as tool:
                wait_until(only_main_is_patched, "the probe was gone")
                self.assertEqual(tool.interrupted().counts["once"], 1)

    def test_front_rescues(self) -> None:
        with busy("forking") as target:
            before = procfs.code(target.pid)
            for _ in range(3):
                with tallies.attached(target.pid, "framed+tail", "stray") as tool:
                    wait_until(lambda: is_patched(target, before), "the probes were in")
                    os.kill(tool.controller(), signal.SIGKILL)
                    tool.process.communicate(timeout=HANG_SECONDS)
                self.assertEqual(procfs.code(target.pid), before)
                self.assertFalse(procfs.has_perch_mapped(target.pid))

    def test_patches_are_harmless_with_no_perch(self) -> None:
        with busy("forking", "stormy") as target:
            before = procfs.code(target.pid)
            with tallies.attached(target.pid, "framed", "stray") as tool:
                wait_until(lambda: is_patched(target, before), "the probes were in")
                controller = tool.controller()
                tool.process.send_signal(signal.SIGSTOP)
                os.kill(controller, signal.SIGKILL)
            wait_until(lambda: not procfs.is_traced(target.pid), "perch was gone")
            self.assertTrue(is_patched(target, before))
            switches = procfs.context_switches(target.pid)[target.pid]
            wait_until(lambda: procfs.context_switches(target.pid)[target.pid] > switches + 100,
                       "the program had forked and taken signals")
            perch("clean", "-p", target.pid)
            self.assertFalse(is_patched(target, before))

    def test_controller_dies_at_any_step(self) -> None:
        """Of attaching, and of two rounds of patching."""
        with busy() as target:
            before = procfs.code(target.pid)
            for step in count(1, 7 * SLOWDOWN):
                killer = (*preloading(Path(os.environ["KILLER"])), f"KILL_AT_STEP={step}")
                with tallies.attached(target.pid, "tiny", "flicker=2", prefix=killer) as tool:
                    tool.process.communicate(timeout=HANG_SECONDS)
                self.assertIsNone(target.process.poll(), f"harmed at step {step}")
                self.assertEqual(procfs.code(target.pid), before, f"at step {step}")
                self.assertEqual({int(thread["SigBlk"], 16)
                                  for thread in procfs.statuses(target.pid).values()}, {0})
                if tool.process.returncode == 0:
                    break
            self.assertGreater(step, 50)
