"""A running server, with the means to record it and to see what that did."""

import shlex
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from scripts.perch import Info, Perch
from scripts.processes import Failure, Word, require, wait_until
from soak import tree
from soak.recorder import Recorder, started
from soak.servers.base import Species


class Subject(ExitStack):
    """The server runs for the length of a `with` block, and must then shut down cleanly."""

    def __init__(self, perch: Perch, species: Species) -> None:
        super().__init__()
        self.perch = perch
        self.species = species
        self.last_recordings: deque[str] = deque(maxlen=2)

    def start(self) -> None:
        self.server = self.enter_context(self.species.start())
        self.trace = self.server.folder / "soak.trace"
        self.server.check()

    def replace(self, harm: Failure) -> None:
        """Ends the server without further checks, and starts another."""
        with suppress(Failure):
            self.__exit__(type(harm), harm, harm.__traceback__)
        self.start()

    @property
    def selection(self) -> list[Word]:
        return ["-p", self.server.pid, *(["--children"] if self.species.has_workers else [])]

    @contextmanager
    def recording(self, *options: Word, prefix: tuple[Word, ...] = ()) -> Iterator[Recorder]:
        command = [*prefix, *self.perch.record_command(self.trace, *options, *self.selection)]
        self.last_recordings.append(shlex.join(map(str, command)))
        with started(command) as recorder:
            yield recorder

    def wait_until_attached(self, recorder: Recorder) -> None:
        """Returns when each process that was there at first has a cache, or has ended."""
        root = self.server.pid
        pids = tree.family(root) if self.species.has_workers else [root]
        wait_until(lambda: recorder.has_ended()
                   or all(tree.cache_spans(pid) or not tree.mappings(pid) for pid in pids),
                   "perch attaches")

    def read_trace(self) -> Info:
        info = self.perch.info(self.trace)
        require(info.bad_segments == 0, f"the trace does not replay: {info}")
        return info

    def read_whole_trace(self) -> Info:
        info = self.read_trace()
        require(info.complete, f"the trace is cut off or damaged: {info}")
        return info

    def wait_until_untraced(self) -> None:
        """A killed controller closes its files before the kernel detaches its tracees."""
        wait_until(lambda: not any(map(tree.is_traced, tree.family(self.server.pid))),
                   "the server is no longer traced")

    def leftovers(self) -> list[str]:
        return tree.leftovers(self.server.pid)

    def require_released(self) -> None:
        leftovers = self.leftovers()
        require(not leftovers, "perch left something behind:\n" + "\n".join(leftovers))
