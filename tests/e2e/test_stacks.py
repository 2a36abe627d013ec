"""Each window starts from an unwound stack, so call trees are whole."""

import re
from pathlib import Path

import recorder
from harness import FAST_WINDOWS, TestCase, folded, output_of, perch, program
from spinner import spinning

THREAD = r"\w*(clone3?|thread_start);start_thread"
WORK = r"toil(;usleep.*|;wall(;brick(;mix)?)?)?"
STACKS = {
    "climber": rf"{THREAD};climber(;climb){{40}};{WORK}",
    "sorter": rf"{THREAD};sorter(;[\w.]*sort[\w.]*)+;compare;{WORK}",
    "raiser": rf"{THREAD};raiser;.*raise.*;on_signal;{WORK}",
}


class Stacks(TestCase):
    def record_windows(self, executable: Path) -> None:
        with spinning(executable) as target, recorder.attached(target.pid, self.trace,
                                                               FAST_WINDOWS) as recording:
            while len({thread["name"] for thread in recording.so_far()["thread_list"]
                       if thread["branches"] > 1000} & set(STACKS)) < len(STACKS):
                recording.pass_windows(1)
            recording.pass_windows(10)
            recording.interrupted()

    def assert_whole(self) -> None:
        for thread, pattern in STACKS.items():
            stacks = [";".join(stack) for stack in folded(self.trace, "--thread", thread)]
            self.assertEqual([each for each in stacks if not re.fullmatch(pattern, each)], [])
            self.assertTrue(any(each.endswith("brick;mix") for each in stacks), stacks)

    def test_deep_and_through_a_library_and_a_handler(self) -> None:
        self.record_windows(program("tower"))
        self.assert_whole()

    def test_frame_pointers_serve_without_unwind_tables(self) -> None:
        self.record_windows(self.build("tower.c", "-g", "-fno-omit-frame-pointer", "-O1",
                                       "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"))
        stacks = folded(self.trace, "--thread", "climber")
        deep = sum(count for stack, count in stacks.items() if stack.count("climb") >= 39)
        self.assertGreater(deep, 0.9 * sum(stacks.values()))

    def test_stacks_outlive_the_binary_and_a_merge(self) -> None:
        executable = self.copy(program("tower"))
        output_of("strip", "--strip-debug", executable)
        self.record_windows(executable)
        before = folded(self.trace)
        executable.unlink()
        self.assertEqual(folded(self.trace), before)
        perch("merge", self.trace, "-o", self.folder / "sum")
        self.assertEqual(folded(self.folder / "sum"), before)

    def test_interpreter_with_cold_parts_and_a_thread(self) -> None:
        script = "import json, threading; threading.Thread(target=json.dumps, args=[[1]]).start()"
        self.record("/usr/bin/python3", "-S", "-c", script)
        self.assertEqual([stack for stack in folded(self.trace) if "[unknown]" in stack], [])

    def test_stack_recovers_from_jumps_out_of_calls(self) -> None:
        for name in ("exceptions", "contexts", "recursion", "signals"):
            with self.subTest(program=name):
                self.record(program(name))
                exits = [stack for stack in folded(self.trace) if "__run_exit_handlers" in stack]
                self.assertTrue(exits)
                for stack in exits:
                    self.assertEqual(stack[stack.index("exit") - 1], "__libc_start_call_main")
                    self.assertEqual(stack.count("__libc_start_call_main"), 1)
