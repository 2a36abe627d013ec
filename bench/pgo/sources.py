"""Debian's source packages, fetched without touching the machine's lists."""

import subprocess
from pathlib import Path

from scripts.processes import Failure, output_of, require


def fetch(package: str, folder: Path) -> Path:
    """Returns the unpacked tree."""
    tree, state = folder / "source", folder.parent / "apt"
    if tree.exists():
        return tree
    archives = output_of("apt-get", "indextargets", "--format",
                         "deb-src $(REPO_URI) $(RELEASE) main",
                         "Origin: Debian", "Component: main")
    require(archives, "apt knows no Debian archive; run apt-get update")
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text("".join(sorted(set(archives.splitlines(keepends=True)))))
    options = ["-qq", f"-oDir::Etc::SourceList={state}/sources.list", f"-oDir::Cache={state}",
               "-oDir::Etc::SourceParts=/dev/null", f"-oDir::State::Lists={state}/lists"]
    output_of("apt-get", *options, "update", timeout=None)
    # A mirror may list a version whose files it lacks.
    for line in output_of("apt-cache", *options, "madison", package).splitlines():
        wanted = f"{package}={line.split('|')[1].strip()}"
        if not subprocess.call(["apt-get", *options, "source", "--download-only", wanted],
                               cwd=folder):
            output_of("dpkg-source", "--extract", max(folder.glob("*.dsc")), tree)
            return tree
    raise Failure(f"cannot fetch the source of {package}; unpack it into {tree} by hand")
