"""perch record -p A -p B, and the other ways to say so."""

import procfs
import spinner
from harness import FAST_WINDOWS, FULL, TestCase, perch, perch_path, processes_in, program, run
from recorder import started
from spinner import spinning, traced_by_another


class SeveralPids(TestCase):
    def test_each_form(self) -> None:
        with spinning() as first, spinning() as second:
            a, b = str(first.pid), str(second.pid)
            for form in ([a, "-p", b], [f"{a},{b}"], [f"{a} {b}"], [a, b], [f"{a},{b},{a}"]):
                with self.subTest(form=form):
                    perch("record", *FULL, "-d", "100ms", "-o", self.trace, "-p", *form)
                    self.assertEqual(processes_in(self.trace), {first.pid, second.pid})
                    procfs.require_no_trace_of_perch(first.pid)
                    procfs.require_no_trace_of_perch(second.pid)

    def test_recording_lasts_until_all_have_ended(self) -> None:
        with (spinning() as first, spinning() as second,
              started(self.trace, *FAST_WINDOWS, "-p", first.pid, second.pid) as recorder):
            recorder.wait_for_branches({first.pid, second.pid})
            spinner.end(first)
            recorder.pass_windows(10)
            spinner.end(second)
            recorder.finished()

    def test_one_refusal_leaves_all_untouched(self) -> None:
        idle = program("idle")
        with (spinning(idle) as good, spinning(program("narrow")) as narrow,
              spinning(idle) as traced, traced_by_another(traced.pid)):
            for bad in (narrow.pid, traced.pid, procfs.impossible_pid()):
                for pids in ((good.pid, bad), (bad, good.pid)):
                    with self.subTest(pids=pids), procfs.untouched(good.pid):
                        result = run(perch_path(), "record", "-d", "1s", "-o", self.trace,
                                     "-p", *pids)
                        self.assert_error(result, rf"\b{bad}\b")
                        self.assertFalse(self.trace.exists())
