"""A headless Chromium that can reach nothing but files and its own DevTools."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import HANG_SECONDS
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

ARGUMENTS = ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
             "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,1000")

# DevTools' performance panel reads a timeline with this code.
READ_TIMELINE = """
const [text, done] = arguments;
import("./models/trace/trace.js").then(async ({ TraceModel }) => {
  const model = TraceModel.Model.createWithAllHandlers();
  await model.parse(JSON.parse(text).traceEvents);
  const parsed = model.parsedTrace();
  const walk = (node, callers) => {
    const stack = [...callers, node.entry.name];
    return [[stack, node.entry.dur], ...node.children.flatMap((each) => walk(each, stack))];
  };
  const threads = [...(parsed.data ?? parsed).Renderer.processes.values()]
    .flatMap((process) => [...process.threads.values()]);
  const roots = threads.flatMap((thread) => [...thread.tree?.roots ?? []]);
  return roots.flatMap((root) => walk(root, []));
}).then(done, (error) => done(`${error}`));
"""


@contextmanager
def chromium() -> Iterator[Any]:
    options: Any = webdriver.ChromeOptions()
    for argument in ARGUMENTS:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        driver.set_script_timeout(HANG_SECONDS)
        yield driver


def calls_in_devtools(timeline: Path) -> list[tuple[tuple[str, ...], float]]:
    """Each call's stack, and its length in microseconds."""
    with chromium() as driver:
        port = driver.capabilities["goog:chromeOptions"]["debuggerAddress"].split(":")[-1]
        driver.get(f"http://127.0.0.1:{port}/devtools/trace_app.html")
        calls = driver.execute_async_script(READ_TIMELINE, timeline.read_text())
    if isinstance(calls, str):
        raise AssertionError(f"DevTools does not read the timeline: {calls}")
    return [(tuple(stack), length) for stack, length in calls]
