"""Builds the C programs of this folder."""

from pathlib import Path

from scripts.processes import output_of

SOURCES = Path(__file__).resolve().parent


def build(name: str, folder: Path, *options: str) -> Path:
    product = folder / name
    output_of("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", *options, SOURCES / f"{name}.c",
              "-o", product)
    return product
