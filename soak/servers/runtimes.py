"""One small server in each of Java, JavaScript and Go.

A request is a line with a seed and a count. The server draws that many keys, and inserts them into
a search tree by copying the path, which makes much garbage. It then looks up PROBES more keys, and
dereferences null for each that is missing. It answers with a digest of the keys in order, and the
number of misses.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedRWPair
from pathlib import Path
from random import Random

from scripts.processes import Word, output_of, scratch_folder
from soak.servers.base import Server, Species, launched
from soak.servers.clients import Client, connection, expect, send

SOURCES = Path(__file__).resolve().parent
MODULUS = 2**31 - 1
MULTIPLIER = 48271
KEY_RANGE = 4096
PROBES = 8
CONNECTIONS = 3
QUESTIONS = 50
ANY_OUTPUT = "."


def _keys(seed: int) -> Iterator[int]:
    while True:
        seed = seed * MULTIPLIER % MODULUS
        yield seed % KEY_RANGE


def _answer(seed: int, count: int) -> bytes:
    keys = _keys(seed)
    present = set(itertools.islice(keys, count))
    misses = sum(key not in present for key in itertools.islice(keys, PROBES))
    digest = 0
    for key in sorted(present):
        digest = (digest * MULTIPLIER + key) % MODULUS
    return f"{digest} {misses}\n".encode()


class Examiner:
    def __init__(self, stream: BufferedRWPair, random: Random) -> None:
        questions = [(random.randrange(1, MODULUS), random.randrange(3000))
                     for _ in range(QUESTIONS)]
        self._stream = stream
        self._paper = itertools.cycle([(b"%d %d\n" % pair, _answer(*pair)) for pair in questions])

    def ask(self) -> None:
        question, expected = next(self._paper)
        send(self._stream, question)
        expect(question, self._stream.readline(), expected)


def _build_java(folder: Path) -> list[Word]:
    output_of("javac", "-d", folder, SOURCES / "TreeServer.java")
    # Compiled code soon tests for null, whereas the interpreter takes a SIGSEGV every time.
    return ["java", "-Xmx48m", "-XX:+UseG1GC", "-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash",
            "-XX:CompileCommand=exclude,TreeServer::isMissing", "-cp", folder, "TreeServer"]


def _build_javascript(folder: Path) -> list[Word]:
    return ["node", SOURCES / "tree_server.js"]


def _build_go(folder: Path) -> list[Word]:
    output_of("env", f"GOCACHE={folder / 'cache'}", "go", "build", "-o", folder / "tree_server",
              SOURCES / "tree_server.go")
    return [folder / "tree_server"]


@contextmanager
def start(build: Callable[[Path], list[Word]]) -> Iterator[Server]:
    with scratch_folder() as folder, ExitStack() as stack:
        socket = folder / "socket"
        command = [*build(folder), socket]
        server = stack.enter_context(launched(command, folder, "ready", ANY_OUTPUT))
        examiners = [Examiner(stack.enter_context(connection(socket)), Random(number))
                     for number in range(CONNECTIONS)]
        with server.serving(*(Client(examiner.ask, 0.01) for examiner in examiners)):
            yield server


JVM = Species("jvm", partial(start, _build_java), is_native=False,
              handlers_read_pc=True)
NODE = Species("node", partial(start, _build_javascript), is_native=False)
GO = Species("go", partial(start, _build_go), is_native=False, handlers_read_pc=True)
