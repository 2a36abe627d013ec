"""The examples, built against an installation as docs/tools.md says."""

import os
import shlex
import tempfile
from pathlib import Path

import test_examples
from harness import SOURCES, output_of, perch_path, succeed


class Installed(test_examples.Examples):
    prefix: Path
    flags: list[str]

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="perch-test-")))
        cls.prefix = folder / "a prefix"
        succeed(SOURCES.parents[2] / "packaging/install.sh", "install", perch_path(), cls.prefix)
        cls.flags = shlex.split(output_of(
            "pkg-config", "--cflags", "--libs", "perch",
            env=os.environ | {"PKG_CONFIG_PATH": str(cls.prefix / "lib/pkgconfig")}))

    def executable(self) -> Path:
        return self.prefix / "bin/perch"

    def example(self, name: str) -> Path:
        built = self.prefix.parent / name
        (source,) = (self.prefix / "share/doc/perch/examples").rglob(f"{built.stem}.c")
        if not built.exists():
            succeed("cc", *(["-shared", "-fPIC"] if built.suffix else []), source, *self.flags,
                    "-o", built, cwd="/")
        return built

    def test_headers_stand_alone(self) -> None:
        for header in (self.prefix / "include/perch").iterdir():
            for language in (["c", "-std=c99", "-pedantic"], ["c++"]):
                succeed("cc", "-x", *language, "-Wall", "-Wextra", "-Werror", "-fsyntax-only",
                        *self.flags, "-", input=f"#include <perch/{header.name}>\n")
