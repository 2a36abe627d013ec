"""Has Chromium's DevTools read a timeline."""

from pathlib import Path

from scripts.chromium import chromium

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


def calls_in_devtools(timeline: Path) -> list[tuple[tuple[str, ...], float]]:
    """Each call's stack, and its length in microseconds."""
    with chromium() as driver:
        port = driver.capabilities["goog:chromeOptions"]["debuggerAddress"].split(":")[-1]
        driver.get(f"http://127.0.0.1:{port}/devtools/trace_app.html")
        calls = driver.execute_async_script(READ_TIMELINE, timeline.read_text())
    if isinstance(calls, str):
        raise AssertionError(f"DevTools does not read the timeline: {calls}")
    return [(tuple(stack), length) for stack, length in calls]
