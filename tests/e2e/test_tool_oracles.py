"""The built-in tools see what strace and Valgrind do."""

import re

from harness import program, succeed, symbols
from tooling import ToolCase, numbers_in, subject


class Oracles(ToolCase):
    def test_syscalls_against_strace(self) -> None:
        """Addresses and thread ids differ, since strace's child is another process."""
        command = subject("files", "a", "no/such")
        line = re.compile(r"(?m)^(?:\d+ )?(?!set_tid_address|get[pt]id)(\w+)\(.*\) += "
                          r"(?:-1 |-)?(E[A-Z]+|\?|\d{1,3}$)?")
        traced = succeed("strace", *command, cwd=self.folder).stderr
        self.assertEqual(line.findall(self.observe(command, "syscalls").told),
                         line.findall(traced)[1:])
        self.assertIn(("openat", "ENOENT"), line.findall(traced))

    def test_memtrace_and_mix_against_lackey(self) -> None:
        executable = program("subject_static")
        places = symbols(executable)
        for scene, function in (("walk", "walk"), ("nest", "nest_down"), ("nest", "wide")):
            log = succeed("valgrind", "--tool=lackey", "--trace-mem=yes", executable, scene).stderr
            pc, instructions, expected = 0, 0, []
            for kind, address, size in re.findall(r"(?m)^ ?([ILSM]) +(\w+),(\d+)$", log):
                pc = int(address, 16) if kind == "I" else pc
                instructions += kind == "I" and pc in places[function]
                if kind != "I" and pc in places[function]:
                    expected.append((pc, {"L": "r-", "S": "-w", "M": "rw"}[kind], int(size),
                                     int(address, 16)))

            told = self.observe([executable, scene], f"memtrace,function={function}").told
            seen = [(int(pc, 16), way, int(size), int(address, 16))
                    for _, pc, way, size, address, _ in map(str.split, told.splitlines())]
            self.assertEqual([access[:3] for access in seen], [access[:3] for access in expected])
            shifts = {ours[3] - theirs[3] for ours, theirs in zip(seen, expected)}
            self.assertEqual(len(shifts - {0}), 1, "only the stack is elsewhere")
            told = self.observe([executable, scene], f"mix,function={function}").told
            self.assertEqual(numbers_in(told), {"instructions": instructions})
