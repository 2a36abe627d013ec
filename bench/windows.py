"""Reads the times of a trace's windows, as docs/trace-format.md describes them."""

import io
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

FILE_HEADER_SIZE = 12
CHUNK_HEADER = struct.Struct("<II16x")
CHUNK_OF_RECORDS = 1
RECORD_OF_WINDOW = 8


@dataclass(frozen=True)
class Span:
    """In seconds of CLOCK_MONOTONIC, which is also time.monotonic()'s."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def __contains__(self, time: float) -> bool:
        return self.start <= time < self.end


def _frames_of_records(trace: Path) -> Iterator[bytes]:
    with trace.open("rb") as file:
        file.seek(FILE_HEADER_SIZE)
        while header := file.read(CHUNK_HEADER.size):
            kind, size = CHUNK_HEADER.unpack(header)
            if kind == CHUNK_OF_RECORDS:
                yield file.read(size)
            else:
                file.seek(size, io.SEEK_CUR)


def _number(stream: io.BytesIO) -> int:
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7f) << shift
        shift += 7
    return value | byte << shift


def windows_of(trace: Path) -> list[Span]:
    records = subprocess.run(["zstd", "--decompress"], input=b"".join(_frames_of_records(trace)),
                             stdout=subprocess.PIPE, check=True).stdout
    stream = io.BytesIO(records)
    windows = []
    while stream.tell() < len(records):
        kind, fields = _number(stream), io.BytesIO(stream.read(_number(stream)))
        if kind == RECORD_OF_WINDOW:
            _, start, length = _number(fields), _number(fields), _number(fields) // 2
            windows.append(Span(start / 1e9, (start + length) / 1e9))
    return windows
