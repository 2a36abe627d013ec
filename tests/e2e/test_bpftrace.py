"""perch probe and bpftrace print the same for the same scripts, on the same run of a program."""

import re
import subprocess
from pathlib import Path

from harness import TestCase, Word, background, perch, program, require, require_root
from shop import waiting

# bpftrace is slow to start, so many share a run. Each has maps of its own. $1 is the program.
ONE_LINERS = [
    "uprobe:$1:work_square { @calls = count(); }",
    "uretprobe:$1:work_square { @returns = count(); }",
    "uprobe:$1:inner { @by_command[comm] = count(); }",
    "uprobe:$1:work_square /arg0 > 5/ { @by_thread[arg1] = count(); }",
    "uprobe:$1:work_square /arg0 % 2 == 0 && arg1 != 1 || !arg0/ { @filtered = count(); }",
    "uprobe:$1:work_square { @sum = sum(arg0); @least = min(arg0 + 3); @most = max(arg0); }",
    "uprobe:$1:work_square { @average[arg1] = avg(arg0 * arg1); @stats = stats(arg0); }",
    "uprobe:$1:work_square { @sizes = hist(arg0); }",
    "uretprobe:$1:work_square { @results = hist((int64)retval); }",
    "uretprobe:$1:work_square /(int64)retval < 0/ { @errors[(int64)retval] = count(); }",
    "uprobe:$1:work_square { @linear = lhist(arg0, 100, 900, 100); }",
    "uprobe:$1:work_square /arg1 < 2/ { @each[arg1] = lhist(arg0 * 9 * arg1, 0, 8192, 1024); }",
    "uprobe:$1:work_order { @names[str(arg1)] = count(); }",
    "uprobe:$1:work_order { @pairs[str(arg1, 2), *(int32 *)arg0] = count(); }",
    'uprobe:$1:work_order /str(arg1) == "apple"/ { @apples = count(); }',
    'uprobe:$1:work_order /strncmp(str(arg1), "ap", 2) == 0/ { @prefixed = count(); }',
    "uprobe:$1:work_order { @changes = sum(*(int32 *)arg0); }",
    "uprobe:$1:work_order { @field[*(uint16 *)(arg0 + 6)] = count(); }",
    "uprobe:$1:work_order { @through[str(*(arg0 + 8))] = sum(((uint16 *)arg0)[3]); }",
    """uprobe:$1:work_square { @number[tid] = arg0 + 1; }
       uretprobe:$1:work_square /@number[tid]/ { @gain = sum(retval + 100 - @number[tid]);
                                                 delete(@number[tid]); }""",
    """uprobe:$1:work_square { $n = arg0; if ($n < 10) { @size["small"] = count(); }
       else if ($n < 100) { @size["medium"] = count(); } else { @size["large"] = count(); } }""",
    "uprobe:$1:work_square { @parity[arg0 & 1 ? 10 : 20] = sum(arg0 >> 1 ^ 5); }",
    "uprobe:$1:work_square { @narrow = sum((int8)arg0); @wide = sum((uint8)arg0); }",
    'uprobe:$1:outer { @where[usym(reg("ip"))] = count(); }',
    "usdt:$1:shop:sold { @sold[str(arg2)] = sum(arg0); @change = sum((int64)arg1); }",
    "usdt:$1:closed { @closed = (int64)arg0; }",
    "uprobe:$1:show /arg0 < 6/ { @texts[arg0] = str(arg1); @bytes[arg0] = *(uint8 *)arg1; }",
    "uprobe:$1:work_square /arg0 == $2/ { @parameter[$#] = count(); }",
]
# bpftrace 0.17 mixes up the programs of these with those of other clauses, so they run alone.
WITH_WILDCARDS = [
    "uprobe:$1:work_* { @by_function[func] = count(); }",
    "uprobe:$1:work_*, ur:$1:inner { @by_probe[probe] = count(); }",
]
# These depend on the order of events, so the program has one thread at work.
IN_ORDER = r"""
BEGIN { printf("%-6s %5s|\n", "NAME", "N"); }
uprobe:$1:run_once { @power = 1; unroll(10) { @power *= 2; } }
uprobe:$1:work_order /@seen < 6/ { @seen++; printf("%-6s %5d|\n", str(arg1), *(int32 *)arg0); }
uretprobe:$1:work_square /retval == 44 || retval + 100 == 0/ {
    printf("%d %u %lx %o %08ld\n", retval, retval, retval, retval, retval);
    printf("%c %p\n", 65, retval);
    print(retval);
}
uprobe:$1:work_square { @last = arg0; @total += arg0; @top[arg0 / 100] = sum(arg0); }
uprobe:$1:work_square /arg0 < 40/ { @spread = hist(arg0); @zeroed[arg0 / 40] = count(); }
uprobe:$1:show /arg0 == 1/ { @stack[ustack(1)] = count(); printf("%s in %s\n", probe, func); }
uprobe:$1:work_many { @stacked = sarg1 * 10 + arg5; }
uprobe:$1:inner /arg0 == 0/ { if (!arg0) { return; } printf("not reached\n"); }
END {
    print(@top, 3, 10); clear(@top); print(@spread, 0, 2); clear(@spread); zero(@zeroed);
    printf("%d %d\n", @last, @total);
}
"""


def ask_bpftrace(executable: Path, mode: str, *arguments: Word) -> str:
    """It needs the process alive for its symbols, and prints for BEGIN once it has attached."""
    require_root()
    with (waiting(executable, mode) as target,
          background("bpftrace", "--no-warnings", "-B", "line", "-p", target.pid, *arguments,
                     stdout=subprocess.PIPE, stderr=subprocess.PIPE) as bpftrace):
        assert bpftrace.stdout and bpftrace.stderr
        output = bpftrace.stdout.readline() + bpftrace.stdout.readline()
        target.work()
        output += bpftrace.stdout.read()
        complaints = bpftrace.stderr.read()
        require(bpftrace.wait() == 0, f"bpftrace failed:\n{complaints}")
        return output


def entries_by_map(output: str) -> dict[str, list[str]]:
    """bpftrace leaves the order of equal values open."""
    maps: dict[str, list[str]] = {}
    for entry in sorted(re.split(r"(?m)^(?=@)", output)[1:]):
        maps.setdefault(re.split(r"[\[:]", entry)[0], []).append(entry.rstrip())
    return maps


class Bpftrace(TestCase):
    maxDiff = None

    def both(self, script: str, executable: Path, mode: str) -> tuple[str, str]:
        """bpftrace probes every process that runs the file, so this one is the test's own."""
        arguments = ("-e", script + "uretprobe:$1:run_once { exit(); }", executable, 17)
        return (perch("probe", *arguments, "--", executable, mode),
                ask_bpftrace(executable, mode, *arguments))

    def test_one_liners(self) -> None:
        copy = self.copy(program("shop"))
        for scripts in (ONE_LINERS, *([script] for script in WITH_WILDCARDS)):
            script = "\n".join([r'BEGIN { printf("begun\n"); }', *scripts])
            ours, theirs = self.both(script, copy, "together")
            self.assertEqual(entries_by_map(ours), entries_by_map(theirs))
            self.assertEqual(set(entries_by_map(ours)),
                             set(re.findall(r"@\w+", script)) - {"@number"})
            self.assertEqual(ours.splitlines()[0], theirs.splitlines()[0])

    def test_output_is_the_same_to_the_byte(self) -> None:
        ours, theirs = self.both(IN_ORDER, self.copy(program("shop")), "alone")
        self.assertEqual(ours, theirs)
        self.assertIn("cherry     0|", ours)
