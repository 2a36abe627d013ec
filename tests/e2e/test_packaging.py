"""What `make install` and `make deb` put in place works away from the source tree."""

import os
import re
from pathlib import Path

from harness import FAST_WINDOWS, SOURCES, TestCase, names_in, output_of, perch, perch_path, succeed
from spinner import spinning

PACKAGING = SOURCES.parents[2] / "packaging"
COMMANDS = re.findall(r"(?m)^  (?!help)([a-z-]+) ", perch("--help").split("Options:")[0])
# Each has the words of a command line as its arguments.
BASH = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_perch "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
ZSH = """words=("$@") CURRENT=$# PREFIX=$@[-1]; compadd() { echo ${(M)reply:#$PREFIX*} }
() { source $1 } $0"""


class Packaging(TestCase):
    def assert_works(self, prefix: Path) -> None:
        with spinning() as target:
            succeed(prefix / "bin/perch", "record", *FAST_WINDOWS, "-d1s", "-o", self.trace, "-p",
                    target.pid, cwd="/")
        self.assertIn("digit_sum", names_in(self.trace))
        self.assertIn("drawFlame", output_of(prefix / "bin/perch", "report", self.trace, "--html",
                                             "-o-", cwd="/"))
        self.assertIn("record", COMMANDS)
        for part in ("lib/libperch.so", "include/perch/tool.h", "lib/pkgconfig/perch.pc",
                     "share/doc/perch/examples/library/list_calls.c"):
            self.assertTrue((prefix / part).is_file(), part)
        for command in COMMANDS:
            (page,) = (prefix / "share/man/man1").glob(f"perch-{command}.1*")
            shown = succeed("man", "--warnings", "-l", page, env=os.environ | {"LC_ALL": "C"})
            self.assertEqual(shown.stderr, "")
            self.assertRegex(shown.stdout, rf"(?s)NAME\s+perch-{command}\s+-\s.*--help.*EXAMPLES")

    def test_install_and_uninstall(self) -> None:
        prefix = self.folder / "a prefix"
        succeed(PACKAGING / "install.sh", "install", perch_path(), prefix)
        self.assert_works(prefix)
        succeed(PACKAGING / "install.sh", "uninstall", perch_path(), prefix)
        self.assertEqual([path for path in prefix.rglob("*") if not path.is_dir()], [])

    def test_deb(self) -> None:
        succeed(PACKAGING / "deb.sh", perch_path(), self.folder)
        (package,) = self.folder.glob("perch_*.deb")
        self.assertRegex(output_of("dpkg-deb", "--field", package, "Depends"), "libzydis")
        succeed("apt-get", "install", "--simulate", "--no-install-recommends", package)
        succeed("dpkg-deb", "--extract", package, self.folder / "root")
        self.assert_works(self.folder / "root/usr")
        self.assertNotIn("rpath", (self.folder / "root/usr/lib/pkgconfig/perch.pc").read_text())

        unit = self.folder / "root/lib/systemd/system/perch-agent.service"
        self.assertIn("ExecStart=/usr/bin/perch agent ", unit.read_text())

    def test_completion(self) -> None:
        for shell, script in (("bash", BASH), ("zsh", ZSH)):
            for line, expected in (("re", ["record", "report", "repair-afdo"]),
                                   ("record --ti", ["--timestamps"]),
                                   ("pr", ["probe"]),
                                   ("record --sl", ["--slower-than"]),
                                   ("record -t m", ["memcheck", "memtrace", "mix"]),
                                   ("run --tool c", ["calls", "coverage"]),
                                   ("export --format p", ["pprof", "perfetto"])):
                with self.subTest(shell=shell, line=line):
                    self.assertEqual(output_of(shell, "-c", script, PACKAGING / f"perch.{shell}",
                                               perch_path(), *line.split()).split(), expected)
