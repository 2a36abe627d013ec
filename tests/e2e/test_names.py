"""Names and lines come from wherever the user keeps them."""

import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

from harness import TestCase, Word, folded, line_of, output_of, perch, program, report, symbols

RUST = {"_ZN5tower5brick17h0123456789abcdefE": "tower::brick",
        "_RNvNtCs1234_5tower5mason4wall": "tower::mason::wall"}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Debian's debuginfod cannot keep to the loopback interface. Its protocol is plain files."""
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class DebugFiles(TestCase):
    def setUp(self) -> None:
        super().setUp()
        self.executable, self.debug_file = self.build("tower.c", "-g"), self.folder / "elsewhere"
        output_of("objcopy", "--only-keep-debug", self.executable, self.debug_file)
        output_of("strip", self.executable)

    def hottest(self, *options: Word, urls: str = "") -> tuple[str, int | None, list[str]]:
        """The busiest branch's function and line, and what is inlined there."""
        environment = os.environ | {"DEBUGINFOD_URLS": urls, "no_proxy": "127.0.0.1"}
        branch = json.loads(perch("report", self.trace, "--json", *options,
                                  env=environment))["branches"][0]
        return branch["function"], branch["line"], [each["name"] for each in branch["inlined"]]

    def assert_named(self, *options: Word, urls: str = "") -> None:
        self.assertEqual(self.hottest(*options, urls=urls),
                         ("brick", line_of("tower.c", "bits /= 2"), ["mix"]))

    def test_given_by_hand(self) -> None:
        self.record(self.executable, 100)
        self.assertRegex(self.hottest()[0], r"^tower\+0x")
        self.assertRegex(self.hottest("--debug-file", program("spin"))[0], r"^tower\+0x")
        self.assert_named("--debug-file", self.debug_file)

    def test_debug_link(self) -> None:
        output_of("objcopy", f"--add-gnu-debuglink={self.debug_file}", self.executable)
        self.record(self.executable, 100)
        self.assert_named()

    def test_debuginfod_only_when_configured(self) -> None:
        (build_id,) = re.findall(r"Build ID: (\w+)", output_of("readelf", "-n", self.executable))
        (self.folder / "buildid" / build_id).mkdir(parents=True)
        self.debug_file.rename(self.folder / "buildid" / build_id / "debuginfo")
        self.record(self.executable, 100)
        self.executable.unlink()
        with serving(self.folder) as url:
            self.assertRegex(self.hottest()[0], r"^tower\+0x")
            self.assert_named(urls=url)


class Names(TestCase):
    def test_inlined_frames_are_llvms(self) -> None:
        executable = self.build("nested.cc", "-g")
        self.record(executable)
        branches = [each for each in report(self.trace)["branches"]
                    if each["module"] == str(executable) and each["file"]]
        answers = json.loads(output_of("llvm-symbolizer-19", "--output-style=JSON", "-e",
                                       executable,
                                       *(each["address"] for each in branches)))
        self.assertEqual([(each["line"], len(each["inlined"])) for each in branches],
                         [(each["Symbol"][0]["Line"], len(each["Symbol"]) - 1) for each in answers])
        self.assertGreater(max(len(each["inlined"]) for each in branches), 3)

    def test_rust(self) -> None:
        renamed = self.folder / "renamed"
        output_of("objcopy", *(f"--redefine-sym={old}={new}" for old, new in
                               zip(("brick", "wall"), RUST)), program("tower"), renamed)
        self.record(renamed, 100)
        self.assertLessEqual(set(RUST.values()),
                             {name for stack in folded(self.trace) for name in stack})

    def test_annotation(self) -> None:
        self.record(program("biased"))
        (function,) = json.loads(perch("report", self.trace, "--annotate", "shop::serve",
                                       "--json"))["annotated"]
        extent = symbols(program("biased"))["_ZN4shop5serveEj"]
        listing = output_of("objdump", "-d", "--no-show-raw-insn",
                            f"--start-address={extent.start}",
                            f"--stop-address={extent.stop}", program("biased"))
        self.assertEqual([row["address"] for row in function["instructions"]],
                         [f"0x{address}" for address in re.findall(r"(?m)^ +(\w+):\t", listing)])
        self.assertEqual({row["count"] for row in function["instructions"]
                          if "sell(2)" in (row["source"] or "")}, {900_000})
        self.assertRegex(perch("report", self.trace, "--annotate", "shop::serve"),
                         r"biased.cc:\d+ +refund\(1\);\n(.*\n)? +100000 .*(call|bl) .*shop::refund")
