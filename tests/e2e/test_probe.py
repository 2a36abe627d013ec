"""perch probe, on a program whose calls are known. The unit tests cover the language itself."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import procfs
from harness import (FAST_WINDOWS, HANG_SECONDS, Process, Result, TestCase, Word, background,
                     line_of, perch_path, program, run, symbols)
from shop import Shop, waiting

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CALLS = 4000  # of work_square and work_order
TICK = r'once interval:ms:1 { printf("attached\n"); }'


def probe(*arguments: Word) -> Result:
    return run(perch_path(), "probe", "-q", *arguments)


def lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line]


class Probe(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.shop = program("shop")

    def output(self, *arguments: Word) -> list[str]:
        result = probe(*arguments, "--", self.shop)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return lines(result.stdout)

    @contextmanager
    def attached(self, target: Shop, script: str, *options: Word) -> Iterator[Process]:
        """The script must exit."""
        with background(perch_path(), "probe", "-q", *options, "-p", target.pid,
                        "-e", script + TICK, stdout=subprocess.PIPE) as running:
            assert running.stdout
            self.assertEqual(running.stdout.readline(), "attached\n")
            yield running
            self.assertEqual(running.wait(HANG_SECONDS), 0)

    def test_output_that_cannot_be_written(self) -> None:
        self.assert_error(run("sh", "-c", 'exec "$@" >/dev/full', "sh", perch_path(), "probe", "-q",
                              "-e", r'u:work_square { printf("%d\n", arg0); }', "--", self.shop),
                          "cannot write the tools' output")

    def test_counts_are_exact_across_threads(self) -> None:
        script = """
            u:shop:work_square { @calls = count(); @each++; @number[tid] = arg0; }
            u:shop:work_square /arg0 > 5/ { @threads[arg1] = count(); }
            u:shop:work_square { @total = sum(arg0); } u:shop:outer { @via = count(); }
            ur:shop:work_square /(int64)retval < 0/ { @negative = count(); }
            ur:shop:work_square {
                @matched = sum(retval + 100 == @number[tid] * @number[tid]); delete(@number, tid);
                @most = max((int64)retval); @least = min((int64)retval);
            }
            u:work_o* { @names[str(arg1), comm] = stats(*(int32 *)arg0 * 0 + 2); }"""
        self.assertEqual(self.output("-e", script), [
            f"@calls: {CALLS}", f"@each: {CALLS}", "@least: -100", f"@matched: {CALLS}",
            "@most: 997901", "@names[apple, shop]: count 1600, average 2, total 3200",
            *(f"@names[{name}, shop]: count 800, average 2, total 1600"
              for name in ("apricot", "banana", "cherry")),
            "@negative: 40", *(f"@threads[{thread}]: 994" for thread in range(4)),
            f"@total: {4 * sum(range(1000))}", "@via: 1000"])

    def test_places(self) -> None:
        inner = symbols(self.shop)["inner"]
        line = line_of("shop.c", "sink = a + b")
        script = f"""
            uprobe:$1:{inner.start:#x} {{ @address[func] = count(); }}
            uprobe:shop:inner+{self.last_instruction("inner")} {{ @offset = count(); }}
            line:shop:shop.c:{line}, uprobe:$1@shop.c:{line} {{ @line[func] = count(); }}
            uprobe:*:work_many {{ @arguments = arg5 * 1000 + sarg0 * 100 + arg7 * 10 + arg8; }}
            uretprobe:$1:work_[m]* {{ @probe[probe] = count(); }}
            usdt:shop:shop:sold {{ @sold[str(arg2, 1)] = sum((int64)arg1 + 3); }}
            usdt:$1:closed {{ @closed[probe] = (int64)arg0; }}
            uprobe:libc:strdup {{ @library[func] = count(); }}"""
        sold = {letter: 4 * sum(i % 7 for i in range(1000) if "abaca"[i % 5] == letter)
                for letter in "abc"}
        self.assertCountEqual([re.sub("_*strdup", "strdup", entry)
                               for entry in self.output("-e", script, self.shop)], [
            "@address[inner]: 1400", "@offset: 1400", "@line[work_many]: 2", "@arguments: 6789",
            f"@probe[uretprobe:{self.shop}:work_many]: 1", "@library[strdup]: 1",
            f"@closed[usdt:{self.shop}:shop:closed]: -7",
            *(f"@sold[{letter}]: {total}" for letter, total in sold.items())])

    def last_instruction(self, function: str) -> int:
        listing = run("objdump", f"--disassemble={function}", self.shop).stdout
        addresses = re.findall(r"(?m)^ +([0-9a-f]+):\t.*\t", listing)
        return int(addresses[-1], 16) - int(addresses[0], 16)

    def test_stacks(self) -> None:
        output = self.output("-e", "u:shop:inner { @[ustack(2)] = count(); }"
                                   "once ur:shop:outer { print(ustack(1)); }")
        self.assertRegex("".join(output), r"^ {8}work\+\d+@\[    inner\+\d    work\+\d+\]: 400"
                                          r"@\[    inner\+\d    outer\+\d+\]: 1000$")

    def test_bad_pointers_and_hostile_text(self) -> None:
        script = r"""u:shop:show {
            printf("%d %s|%d\n", arg0, str(arg1), *(uint8 *)arg1 / (arg0 - 1)); }"""
        self.assertEqual(self.output("-e", script, "--strlen", 32), [
            "1 plain|0", f"2 {'x' * 31}|120", "3 edge|50", "4 |0", "5 |0",
            r"6 \x1b[2Jbell\x07\xff|5"])
        self.assertEqual(self.output("-e", r'u:show /arg0 == 6/ { printf("%.2s", str(arg1)); }'),
                         [r"\x1b["])

    def test_once_and_switches(self) -> None:
        script = """
            once u:shop:work_square { @once = count(); }
            once u:shop:work_square, u:shop:work_order /arg0 % 2 == 0/ { @also_once++; }
            u:shop:show /arg0 == 2/ { enable(texts); }
            u:shop:show /arg0 == 5/ { disable(texts); }
            texts = disabled ur:shop:show { @texts = count(); }
            idle = disabled u:shop:inner { @idle = count(); }"""
        self.assertEqual(self.output("-e", script), ["@also_once: 1", "@once: 1", "@texts: 3"])

    def test_attaches_and_raises_semaphores(self) -> None:
        script = ("usdt:sold { @ = count(); } ur:shop:run_once { @runs++; }"
                  "i:ms:20 { print(@); clear(@); if (@runs == 2) { exit(); } }")
        with waiting(self.shop) as target:
            with self.attached(target, script) as running:
                self.assertEqual(target.semaphore(), 1)
                target.work()
                target.work()
                assert running.stdout
                counts = re.findall(r"@: (\d+)", running.stdout.read())
            self.assertEqual(sum(map(int, counts)), 2 * CALLS)
            self.assertEqual(target.semaphore(), 0)

    def test_windows_see_a_sample(self) -> None:
        script = "u:shop:work_square { @seen++; } u:shop:work_order /@seen > 5000/ { exit(); }"
        with waiting(self.shop) as target, self.attached(target, script, *FAST_WINDOWS) as running:
            calls = 0
            while running.poll() is None:
                target.work()
                calls += CALLS
            assert running.stdout
            self.assertIn(int(running.stdout.read().split()[-1]), range(5001, calls + 1))

    def test_children_command_line_and_output_file(self) -> None:
        path = self.folder / "output"
        result = run(perch_path(), "probe", "--children", "-o", path, "-c",
                     f"sh -c '{self.shop}; {self.shop}; exit 3'", "-e",
                     "u:shop:$2 { @[func] = sum($1); }", -2, "outer")
        self.assertEqual((result.returncode, result.stdout), (3, ""))
        self.assertEqual(path.read_text(), "Attaching 1 probe...\n\n\n@[outer]: -4000\n")

    def test_errors_come_before_the_command(self) -> None:
        mark = self.folder / "mark"
        script = "BEGIN { print(1); }\nu:$1:absent {}"
        result = probe("-e", script, self.shop, "--", "touch", mark)
        self.assert_error(result, "-e:2:1: .* has no function absent")
        self.assertRegex(result.stderr, r"^    2 \| u:.*\n      \| \^~+\n")
        self.assertEqual((result.stdout, mark.exists()), ("", False))

    def test_misuse(self) -> None:
        self.assert_error(probe("--", "true"), "no script")
        self.assert_error(probe("-e", "END {}"), "no process", 2)
        self.assert_error(probe("-e", "END {}", "-c", "a | b"), "no simple command", 2)
        self.assert_error(probe(self.folder / "absent", "--", "true"), "cannot read")
        self.assert_error(probe(self.shop, "--", "true"), "is not text")
        with waiting(self.shop) as target:
            self.assert_error(probe("-e", "END { print($1); }", "-p", target.pid, target.pid),
                              "pids or the script's parameters")

    def test_tells_what_never_matched(self) -> None:
        result = probe("-e", "u:shop:inner, u:shop:absent {} usdt:none:none {}", "--", self.shop)
        self.assertEqual(result.stderr.splitlines(), [
            "perch: warning: -e:1:15: uprobe:shop:absent matched nothing in the process",
            "perch: warning: -e:1:32: usdt:none:none matched nothing in the process",
            "  hint: it may be inlined, or run in a child, which takes --children"])

    def test_places_that_no_call_reaches(self) -> None:
        self.assertIn("memcpy is an IFUNC", probe("-e", "u:libc:memcpy {}", "--", self.shop).stderr)
        self.assert_error(probe("-e", "u:shop:inner+1 {}", "--", self.shop),
                          "offset 1 .* inside an instruction")

    def test_names_are_of_the_program_that_ran_then(self) -> None:
        """Both programs lie at the same addresses."""
        first = program("execs")
        result = probe("-e", "u:execs:main { @[probe] = count(); }", "--", first,
                       program("libc_calls_static"))
        self.assertEqual(lines(result.stdout)[-1], f"@[uprobe:{first}:main]: 1")

    def test_stalled_reader_does_not_hold_the_target_up(self) -> None:
        script = r'u:shop:work_square { printf("%9999d\n", arg0); @ = count(); }'
        with waiting(self.shop) as target, background(
                perch_path(), "probe", "-q", "-p", target.pid, "-e", script + TICK,
                stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
            assert running.stdout and running.stderr
            self.assertEqual(running.stdout.readline(), "attached\n")
            while procfs.is_traced(target.pid):
                target.work()
            *printed, total = lines(running.stdout.read())
            self.assertEqual(total, f"@: {len(printed)}")
            self.assertIn("has stalled", running.stderr.read())
            self.assertEqual(running.wait(HANG_SECONDS), 1)

    def test_files_as_people_save_them(self) -> None:
        text = ('#!/usr/bin/env -S perch probe\n// Zähler\nuprobe:shop:outer\n/arg0 < 8/\n'
                '{\n\t@["é"] = count(); // so\n}\n')
        path = self.folder / "script.bt"
        for name, data in {
            "BOM and CRLF": text.replace("\n", "\r\n").encode("utf-8-sig"),
            "CR": text.replace("\n", "\r").encode(),
            "UTF-16": text.encode("utf-16"),
            "no-break spaces": text.replace(" ", "\u00a0").replace("\t", "\u200b").encode(),
        }.items():
            with self.subTest(name):
                path.write_bytes(data)
                self.assertEqual(self.output(path), ["@[é]: 8"])
        for data, about in {text.replace('"é"', "“é”").encode(): "6:4: .*\n.*straight double",
                            text.encode("utf-16-le"): "not text"}.items():
            path.write_bytes(data)
            self.assert_error(probe(path, "--", self.shop), about)

    def test_examples(self) -> None:
        output = self.output(EXAMPLES / "latency.bt", "shop", "work_square")
        self.assertEqual(sum(map(int, re.findall(r"(\d+) \|", "".join(output)))), CALLS)
        self.assertRegex("".join(self.output(EXAMPLES / "allocations.bt")), r"strdup\+.*run_once\+")
        output = self.output(EXAMPLES / "after.bt", "shop", "work_many")
        self.assertIn("@calls[show]: 6", output)
        self.assertNotIn("@calls[inner]", "".join(output))
