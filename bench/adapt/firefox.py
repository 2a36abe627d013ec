"""A page whose animation suddenly has too much text to lay out in each frame.

Debian's Firefox has no symbols, so perch names an address. Firefox's own profiler, in a run of its
own, tells what that function is doing."""

import bisect
import json
import os
import re
import signal
import struct
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bench.adapt.services import QUIETLY
from bench.adapt.trial import FAULT_SECONDS, adapting, seconds_until, watching
from scripts.processes import Process, background, output_of, require, scratch_folder, wait_until

STARTING_SECONDS = 15
CALM_SECONDS = 10

PAGE = """<!DOCTYPE html>
<style>
  @keyframes sway { from { width: 300px } to { width: 600px } }
  div { animation: sway 2s linear infinite alternate; height: 200px; overflow: hidden }
</style>
<div id="box"><p>A few words that flow anew in each frame.</div>
<script>
  dump("ready\\n");
  setTimeout(() => {
    dump(`overload ${Date.now()}\\n`);
    box.innerHTML = box.innerHTML.repeat(20000);
  }, %d);
</script>
"""


@contextmanager
def browser(folder: Path, calm_seconds: int, **variables: str) -> Iterator[Process]:
    """It has no network."""
    log = folder / "log"
    (folder / "page.html").write_text(PAGE % (calm_seconds * 1000))
    (folder / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    with log.open("w") as output, background(
            "unshare", "--net", *["--map-current-user"] * (os.geteuid() != 0), "firefox-esr",
            "--headless", "--no-remote", "--profile", folder, folder / "page.html",
            env=os.environ | variables | {"HOME": str(folder)},
            **QUIETLY | {"stdout": output}) as process:
        wait_until(lambda: "ready" in log.read_text(), "the page is loaded")
        yield process


def function_starts(module: str) -> list[int]:
    """From the sorted table in .eh_frame_hdr."""
    header = re.search(r"GNU_EH_FRAME +(\w+) (\w+) \w+ (\w+)", output_of("readelf", "-lW", module))
    assert header
    offset, address, size = (int(number, 16) for number in header.groups())
    with open(module, "rb") as file:
        table = os.pread(file.fileno(), size - 12, offset + 12)
    return [address + start for start, _ in struct.iter_unpack("<ii", table)]


def profile_in(folder: Path) -> Any:
    """None until it is whole. Firefox first writes one without its child processes."""
    with suppress(StopIteration, json.JSONDecodeError):
        profile = json.loads(next(folder.glob("profile_*.json")).read_text())
        return profile if profile["processes"] else None
    return None


def stacks_of(process: dict[str, Any]) -> Iterator[list[str]]:
    """Each sample's labels and addresses, from the innermost."""
    for thread in process["threads"]:
        for stack, *_ in thread["samples"]["data"]:
            frames = []
            while stack is not None:
                stack, frame = thread["stackTable"]["data"][stack]
                frames.append(thread["stringTable"][thread["frameTable"]["data"][frame][0]])
            yield frames


def labels_above(module: str, function: int) -> tuple[int, Counter[str]]:
    """How many of Firefox's samples have the function, and the labels that those are under."""
    with scratch_folder() as folder:
        with browser(folder, 1, MOZ_PROFILER_STARTUP="1", MOZ_PROFILER_STARTUP_INTERVAL="5",
                     MOZ_PROFILER_STARTUP_FEATURES="stackwalk",
                     MOZ_UPLOAD_DIR=str(folder)) as firefox:
            time.sleep(FAULT_SECONDS)
            firefox.send_signal(signal.SIGUSR2)
            wait_until(lambda: profile_in(folder), "Firefox has written its profile")
        profile = profile_in(folder)
    starts = function_starts(module)
    end = starts[bisect.bisect_right(starts, function)]
    samples, labels = 0, Counter[str]()
    for process in profile["processes"]:
        biases = [lib["start"] - lib["offset"] for lib in process["libs"] if lib["path"] == module]
        for frames in stacks_of(process) if biases else ():
            if any(function <= int(frame, 16) - biases[0] < end
                   for frame in frames if frame[:2] == "0x"):
                samples += 1
                labels.update(list(dict.fromkeys(frame.split(" file:")[0] for frame in frames
                                                 if frame[:2] != "0x")))
    return samples, labels


def overload(perch: Path, trace: Path) -> None:
    with scratch_folder() as folder, browser(folder, STARTING_SECONDS + CALM_SECONDS) as firefox:
        time.sleep(STARTING_SECONDS)
        with watching(*adapting(perch, firefox.pid, trace)) as watch:
            time.sleep(CALM_SECONDS + FAULT_SECONDS)
        moment = re.search(r"overload (\d+)", (folder / "log").read_text())
    report = json.loads(watch.output)
    functions = [finding for finding in report["findings"] if finding["thread"]]
    require(moment and functions, "perch has found no function in Firefox")
    assert moment
    finding = functions[0]
    start, named = (seconds_until(report, finding[key], int(moment[1]) / 1000)
                    for key in ("start_us", "named_us"))
    print(f"firefox: {finding['culprit']} in {finding['thread']['name']}, from {start:+.2f} s of "
          f"the overload, named at {named:+.2f} s", flush=True)
    require(abs(start) < 1 and named < FAULT_SECONDS, "that is not the moment")
    samples, labels = labels_above(finding["module"], int(finding["address"], 16))
    require(labels["RefreshDriver tick"] > samples / 2, "that is not in the refresh loop")
    print(f"  Firefox's own profiler has that function in {samples} samples, beneath "
          + ", ".join(f"{label} ({count / samples:.0%})" for label, count in labels.most_common(6)))
