"""The oracle itself, against a path that is known from the source."""

import paths
from harness import TestCase, program, symbols
from stepping import Subject


class Oracle(TestCase):
    def test_known_path(self) -> None:
        executable = program("known_path")
        labels = {place.start: name for name, place in symbols(executable).items()
                  if not name.startswith("$")}
        path = paths.joined(paths.only_thread(Subject(self.folder, [executable]).step().threads))
        self.assertEqual([(b.kind, labels[b.source], labels[b.destination]) for b in path], [
            ("taken", "head", "again"),
            ("not-taken", "head", "to_next"),
            ("taken", "to_next", "never_to_next"),
            ("not-taken", "never_to_next", "call_site"),
            ("call", "call_site", "callee"),
            ("return", "callee", "after_call"),
            ("icall", "icall_site", "callee"),
            ("return", "callee", "after_icall"),
            ("ijump", "ijump_site", "jump_site"),
            ("jump", "jump_site", "finish"),
        ])
