"""Each example does what it says."""

import json
import re
from collections import Counter
from pathlib import Path

import paths
from harness import SOURCES, line_of, output_of, perch, program, run, sound_info, succeed, symbols
from spinner import spinning
from stepping import Subject
from tooling import THREADS, ToolCase, subject, witness

EXAMPLES = SOURCES.parents[2] / "examples"


class Examples(ToolCase):
    def example(self, name: str) -> Path:
        return program(name)

    def tool(self, name: str, *options: str) -> str:
        return ",".join([str(self.example(f"{name}.so")), *options])

    def test_each_has_a_test(self) -> None:
        for source in EXAMPLES.rglob("*.c"):
            self.assertTrue(hasattr(self, f"test_{source.stem}"), source)

    def test_two_are_short(self) -> None:
        for name in ("count_blocks.c", "wrap_malloc.c"):
            self.assertLessEqual(len((EXAMPLES / name).read_text().splitlines()), 12)

    def test_count_blocks(self) -> None:
        """A block ends in a branch or a system call, and this program makes two of those."""
        command = [program("known_path")]
        path = paths.joined(paths.only_thread(Subject(self.folder, command).step().threads))
        self.assertEqual(self.observe(command, self.tool("count_blocks")).counted,
                         {"blocks": len(path) + 2})

    def test_touch_shadow(self) -> None:
        few, many = (int(perch("run", "-t", self.tool("touch_shadow"), "--", "dd", "if=/dev/zero",
                               "of=/dev/null", "conv=swab", "count=1", f"bs={size}").split()[-1])
                     for size in (1000, 101000))
        self.assertAlmostEqual(many - few, 75000, delta=26000, msg="it swaps bytes, or pairs")

    def test_count_blocks_among_threads(self) -> None:
        counted = self.observe(subject("crowd", 5000), self.tool("count_blocks"),
                               witness("syscalls"), f"branches,output={self.trace}").counted
        self.assertEqual(counted["blocks"],
                         sound_info(self.trace)["branches"] + counted["syscalls"])

    def test_wrap_malloc(self) -> None:
        idle, busy = (self.observe(subject("crowd", rounds), self.tool("wrap_malloc")).counted
                      for rounds in (0, 20000))
        self.assertEqual(busy["bytes"] - idle["bytes"], THREADS * 20000 * 24)

    def test_replace_function(self) -> None:
        outcome = self.observe(subject("crowd", 5000), self.tool("replace_function"))
        self.assertEqual(outcome.known["rand"], sum(range(THREADS * 5000 + 1)))

    def test_confine(self) -> None:
        inside = self.folder / "in"
        inside.mkdir()
        refused = [f"{self.folder}/out", f"{inside}side", f"{inside}/../out", "out"]
        outcome = self.observe([program("subject_static"), "files", inside / "a", *refused],
                               self.tool("confine", f"folders=/nowhere:{inside}"))
        self.assertEqual(outcome.own.splitlines(), ["opened", *["Permission denied"] * 5])
        self.assertEqual(outcome.told.splitlines(),
                         [f"refused {path}" for path in (*refused, refused[0])])
        self.assertEqual(set(self.folder.rglob("*")), {inside, inside / "a", self.output})

    def test_edit_instructions(self) -> None:
        for options, balance in (((), 93), (("skip",), 100), (("repeat",), 114)):
            with self.subTest(options=options):
                tool = self.tool("edit_instructions", "function=deposit", *options)
                self.assertEqual(self.observe(subject("bank"), tool).known, {"balance": balance})

    def test_switch_probes(self) -> None:
        tool = self.tool("switch_probes", "count=leaf", "during=outer")
        self.assertEqual(self.observe(subject("phases"), tool).counted, {"leaf": 1 + 2 + 3 + 4})

    def test_hit_once(self) -> None:
        *names, total = self.observe(subject("crowd", 1000),
                                     self.tool("hit_once", "module=subject")).told.splitlines()
        self.record(*subject("crowd", 1000))
        ran = {line.split()[-1] for line in
               output_of(self.executable(), "dump", self.trace).splitlines() if "->" in line}
        own = {name for name, place in symbols(program("subject")).items() if place}
        self.assertEqual(set(names) & own, ran & own | {"_start"})
        self.assertEqual(set(Counter(names).values()), {1})
        self.assertRegex(total, rf"^{len(names)} of \d+ functions ran")

    def test_sample_calls(self) -> None:
        told = self.observe(subject("crowd", 5000), self.tool("sample_calls", "function=leaf")).told
        samples: dict[str, list[tuple[int, int]]] = {}
        for thread, call, argument in re.findall(r"thread (\d+), call (\d+): (\d+)", told):
            samples.setdefault(thread, []).append((int(call), int(argument)))
        self.assertEqual(list(samples.values()),
                         [[(call, 3 * call) for call in range(1024, 5000, 1024)]] * THREADS)

    def test_annotated_jit(self) -> None:
        total = sum(number * (number if number % 2 else 2) for number in range(1000))
        self.assertEqual(output_of(self.example("annotated_jit")), f"{total}\n")
        self.assertEqual(self.record(self.example("annotated_jit")), f"{total}\n")
        facts = json.loads(perch("info", self.trace, "--json"))
        self.assertEqual(facts["gaps"], {})
        self.assertGreater(facts["code_versions"], 500, "a check may find a change past the start")

    def test_annotate_luajit(self) -> None:
        command = ("luajit", EXAMPLES.parent / "bench/workloads/churn.lua", "1")
        result = succeed(self.executable(), "run", "--", "env",
                         f"LD_PRELOAD={self.example('annotate_luajit.so')}", *command)
        self.assertEqual(result.stdout, output_of(*command))
        self.assertIn(" 0 gaps", result.stderr)

    def test_list_calls(self) -> None:
        self.record(*subject("phases"))
        listing = output_of(self.example("list_calls"), self.trace)
        self.assertEqual(listing.splitlines()[0], f"{sound_info(self.trace)['branches']} branches")
        self.assertRegex(listing, r"(?m)^10 outer -> leaf at \S*subject.c:"
                                  rf"{line_of('subject.c', 'in the loop')}$")
        result = run(self.example("list_calls"), self.folder / "none")
        self.assertEqual(result.returncode, 1)
        self.assertIn("No such file", result.stderr)

    def test_record_on_cue(self) -> None:
        with spinning() as target:
            result = succeed(self.example("record_on_cue"), target.pid, self.trace, input="50\n",
                             env={"XDG_CACHE_HOME": str(self.folder), "PATH": "/nowhere"})
        self.assertEqual((result.stdout, result.stderr),
                         (f"windows: {sound_info(self.trace)['windows']}\n", ""))
        self.assertRegex(output_of(self.executable(), "info", self.trace), r"\b50%")
