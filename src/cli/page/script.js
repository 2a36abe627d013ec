/* Draws the report from its block of JSON. Text from there only ever becomes a text node. */
"use strict";

/**
 * @typedef {{module: string, address: string, file: ?string, line: ?number}} Place
 * @typedef {Place & {name: string, branches: number, calls: number}} HotFunction
 * @typedef {Place & {function: string, count: number, bias: number, inlined: {name: string}[]}} HotBranch
 * @typedef {Place & {caller: string, callee: string, count: number}} HotCall
 * @typedef {Place & {name: string, calls: number, total_ns: number, p50_ns: number, p90_ns: number,
 *     p99_ns: number, max_ns: number}} Latency
 * @typedef {{address: string, count: number, length: number, line: ?string, code: string[]}} Block
 * @typedef {{blocks: Block[], edges: [number, number, number][]}} Graph
 * @typedef {{complete: boolean, mode: string, cpu: string, started_unix: number, duration_us: number,
 *     recordings: number, scale: number, cost: ?number, estimated_overlap: ?number, branches: number,
 *     windows: number, threads: number, lost: number, losses: Record<string, number>,
 *     gaps: Record<string, number>, gap_us: Record<string, number>, processes: {command: string}[]}} Info
 * @typedef {{flat: boolean, folded: boolean, whole: number, instructions: number,
 *     labels: [string, string, ?string][], frames: [number, number, number][]}} Stacks
 * @typedef {{title: string, info: Info, stacks: Stacks, windows: number[][], functions: HotFunction[],
 *     branches: HotBranch[], calls: HotCall[], graphs: Graph[], latencies?: Latency[]}} Data
 */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function add(parent, tag, text = "", attributes = {}) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  element.textContent = text;
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return /** @type {HTMLElement} */ (parent.appendChild(element));
}

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");

const count = new Intl.NumberFormat("en").format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** @param {number} share */
function percent(share, digits = 2) {
  return `${(100 * share).toFixed(digits)}%`;
}

/** @param {number} ns */
function duration(ns) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(ns, 1)) / 3));
  return `${Number((ns / 1000 ** power).toPrecision(3))} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {Place} place */
function where(place) {
  return place.file ? `${baseName(place.file)}:${place.line}` : `${baseName(place.module)}+${place.address}`;
}

/* How far to trust it */

/** @returns {[string, string, boolean][]} each value, what it means, and whether it is poor */
function facts() {
  const { info, stacks } = data;
  const overlap = info.estimated_overlap;
  const gaps = Object.values(info.gaps).reduce((sum, each) => sum + each, 0);
  return [
    [brief(info.branches), "branches recorded", !info.branches],
    [info.scale === 1 ? "all" : `1 in ${brief(info.scale)}`, "of those that ran; counts are as recorded", false],
    [overlap === null ? "unknown" : percent(overlap, 1), "estimated overlap with a full trace", (overlap ?? 1) < 0.9],
    [stacks.flat ? "none" : percent(stacks.whole, 1), "of the instructions have whole stacks", stacks.whole < 0.9],
    [info.cost === null ? "unknown" : percent(info.cost), "of the target's CPU time was the cost", false],
    [`${count(info.lost)} / ${info.recordings > 1 ? "?" : count(gaps)}`, "losses / gaps", info.lost > 0],
  ];
}

function caveats() {
  const { info, stacks } = data;
  return [
    !info.complete && "The trace is cut off or damaged, and was read as far as it is sound.",
    info.scale > 1 && (info.estimated_overlap ?? 1) < 0.9 && "The profile has not converged. Record for longer.",
    stacks.flat && "The trace has counts and no call stacks, so each function stands alone.",
    stacks.folded && "The call tree is too deep or too large, so some stacks are shortened.",
    ...Object.entries(info.losses).map(([reason, times]) => `Data was lost (${reason}): ${count(times)} ×`),
    ...Object.entries(info.gaps).map(([reason, times]) =>
      `Threads ran unrecorded (${reason}): ${count(times)} ×, ${duration(1000 * info.gap_us[reason])} in all`),
  ].filter(Boolean);
}

function drawSummary() {
  const { info } = data;
  document.title = `${data.title} · perch`;
  byId("title").textContent = data.title;
  byId("subtitle").textContent = [
    new Date(1000 * info.started_unix).toISOString().replace("T", " ").replace(".000Z", " UTC"),
    duration(1000 * info.duration_us),
    info.cpu,
    ...(info.recordings > 1 ? [`${count(info.recordings)} recordings`] :
      [`threads: ${count(info.threads)}`, `windows: ${count(info.windows)}`, info.processes[0]?.command ?? ""]),
  ].join(" · ");
  for (const [value, meaning, isPoor] of facts()) {
    const box = add(byId("facts"), "div", "", { class: isPoor ? "poor" : "" });
    add(box, "b", value);
    box.append(meaning);
  }
  for (const text of caveats()) add(byId("caveats"), "li", `${text}`);
}

function drawTimeline() {
  const [svg, height, ticks] = [byId("timeline"), 56, 8];
  const length = Math.max(data.info.duration_us, 1);
  const most = Math.max(...data.windows.map((each) => each[3]));
  byId("timeline-section").hidden = !data.windows.length;
  add(svg, "line", "", { x1: 0, x2: "100%", y1: height, y2: height });
  for (let tick = 0; tick <= ticks; tick++) {
    const anchor = tick === 0 ? "start" : tick === ticks ? "end" : "middle";
    const label = tick ? duration((1000 * length * tick) / ticks) : "0";
    add(svg, "text", label, { x: percent(tick / ticks), y: height + 15, "text-anchor": anchor });
  }
  for (const [start, end, windows, branches, pause] of data.windows) {
    const size = most ? Math.max((height * branches) / most, 2) : height;
    const width = percent(Math.max((end - start) / length, 0.002), 3);
    const bar = add(svg, "rect", "", { x: percent(start / length, 3), width, y: height - size, height: size });
    add(bar, "title", `${windows > 1 ? `${windows} windows` : "A window"} at ${duration(1000 * start)}, ` +
      `${duration(1000 * (end - start))} long${most ? `: ${count(branches)} branches` : ""}; ` +
      `longest pause ${duration(1000 * pause)}`);
  }
}

/* The flame graph */

/** @typedef {{name: string, module: string, isInlined: boolean, total: number, parent: ?Frame, callees: Frame[]}} Frame */

const FRAME_HEIGHT = 18;
const NARROWEST_FRAME = 0.001;

function plantFrames() {
  /** @type {Frame[]} */
  const frames = [{ name: "all", module: "", isInlined: false, total: data.stacks.instructions, parent: null, callees: [] }];
  for (const [parent, label, total] of data.stacks.frames) {
    const [name, module, address] = data.stacks.labels[label];
    const frame = { name, module, isInlined: address === null, total, parent: frames[parent], callees: [] };
    frames[parent].callees.push(frame);
    frames.push(frame);
  }
  for (const frame of frames) frame.callees.sort((a, b) => b.total - a.total);
  return frames[0];
}

const rootFrame = plantFrames();
const modules = [...new Set(data.functions.map((each) => each.module))];
let zoomed = rootFrame;

/**
 * The hue tells the module.
 * @param {Frame} frame
 */
function colourOf(frame) {
  const index = modules.indexOf(frame.module);
  const shade = [...frame.name.slice(-24)].reduce((hash, letter) => (31 * hash + letter.charCodeAt(0)) % 997, 0) % 14;
  return index < 0 ? "hsl(215 12% 80%)" : `hsl(${(22 + 87 * index + 2 * shade) % 360} 85% ${68 + shade}%)`;
}

/** @param {Frame} frame */
function describe(frame) {
  return `${percent(frame.total / rootFrame.total)} · ${count(frame.total)} instructions · ${frame.name}` +
    `${frame.isInlined ? " (inlined)" : ""}${frame.module ? ` · ${baseName(frame.module)}` : ""}`;
}

/** @param {Frame} frame @param {string} wanted */
function isFound(frame, wanted) {
  return wanted !== "" && frame.name.toLowerCase().includes(wanted);
}

/** @param {Frame} frame @param {string} wanted @returns {number} */
function totalFound(frame, wanted) {
  return isFound(frame, wanted) ? frame.total : frame.callees.reduce((sum, each) => sum + totalFound(each, wanted), 0);
}

function drawFlame() {
  const [flame, wanted] = [byId("flame"), field("search").value.toLowerCase()];
  let deepest = 0;

  /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
  function place(frame, depth, left, width, isOuter = false) {
    const classes = [frame.isInlined && "inlined", isOuter && "outer", isFound(frame, wanted) && "found"];
    const box = add(flame, "div", width > 0.015 ? frame.name : "", { class: classes.filter(Boolean).join(" ") });
    Object.assign(box.style, {
      left: percent(left, 3), width: percent(width, 3), top: `${depth * FRAME_HEIGHT}px`, background: colourOf(frame),
    });
    box.onmouseenter = () => { box.title = byId("status").textContent = describe(frame); };
    box.onclick = () => { zoomed = frame; drawFlame(); };
    deepest = Math.max(deepest, depth);
    for (const callee of isOuter ? [] : frame.callees) {
      const share = callee.total / zoomed.total;
      if (share >= NARROWEST_FRAME) place(callee, depth + 1, left, share);
      left += share;
    }
  }

  const callers = [];
  for (let frame = zoomed.parent; frame; frame = frame.parent) callers.unshift(frame);
  flame.replaceChildren();
  callers.forEach((frame, depth) => place(frame, depth, 0, 1, true));
  place(zoomed, callers.length, 0, 1);
  flame.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
  byId("matches").textContent = wanted ? `${percent(totalFound(rootFrame, wanted) / rootFrame.total)} match` : "";
}

/* The tables */

/** @typedef {{title: string, format?: (value: number) => string}} Column one with no format has text */
/** @typedef {{cells: (string | number)[], graph?: number}} Row */
/** @typedef {{title: string, columns: Column[], rows: Row[], order: number, ascends: boolean}} Table */

const ROWS_AT_ONCE = 100;

/** @param {string} title @param {Column[]} columns @param {Row[]} rows @returns {Table} */
function table(title, columns, rows) {
  return { title, columns, rows, order: 0, ascends: false };
}

function makeTables() {
  const share = { title: "Share", format: percent };
  const number = (/** @type {string} */ title) => ({ title, format: count });
  const text = (/** @type {string} */ title) => ({ title });
  const time = (/** @type {string} */ title) => ({ title, format: duration });
  return [
    table("Functions", [share, number("Branches"), number("Calls"), text("Function"), text("Where")],
      data.functions.map((each, index) => ({
        cells: [each.branches / data.info.branches, each.branches, each.calls, each.name, where(each)],
        graph: index < data.graphs.length ? index : undefined,
      }))),
    table("Branches", [number("Executed"), { title: "Taken", format: percent }, text("Function"), text("Inlined"), text("Where")],
      data.branches.map((each) => ({ cells: [each.count, each.bias, each.function, each.inlined[0]?.name ?? "", where(each)] }))),
    table("Calls", [number("Calls"), text("Caller"), text("Callee"), text("Where")],
      data.calls.map((each) => ({ cells: [each.count, each.caller, each.callee, where(each)] }))),
    ...(data.latencies ? [table("Latency",
      [time("Total"), number("Calls"), time("Median"), time("p90"), time("p99"), time("Longest"), text("Function")],
      data.latencies.map((each) => ({
        cells: [each.total_ns, each.calls, each.p50_ns, each.p90_ns, each.p99_ns, each.max_ns, each.name],
      })))] : []),
  ];
}

const tables = makeTables();
let shownTable = tables[0];

/** @param {Table} shown */
function drawHeadings(shown) {
  const line = add(add(byId("table"), "thead"), "tr");
  shown.columns.forEach((column, index) => {
    const sort = index !== shown.order ? "none" : shown.ascends ? "ascending" : "descending";
    const cell = add(line, "th", "", { class: column.format ? "number" : "", "aria-sort": sort });
    add(cell, "button", column.title).onclick = () => {
      shown.ascends = index === shown.order ? !shown.ascends : !column.format;
      shown.order = index;
      drawTable();
    };
  });
}

/** @param {Element} body @param {Row} row */
function drawRow(body, row) {
  const line = add(body, "tr");
  shownTable.columns.forEach(({ title, format }, index) => {
    const value = row.cells[index];
    const cell = add(line, "td", format ? format(Number(value)) : "", format ? { class: "number" } : { title: value });
    if (title === "Function" && row.graph !== undefined)
      add(cell, "a", `${value}`, { href: "#graph-section" }).onclick = () => drawGraph(row.graph ?? 0);
    else if (!format)
      cell.textContent = `${value}`;
  });
}

function drawTable(limit = ROWS_AT_ONCE) {
  const { order, ascends } = shownTable;
  const wanted = field("filter").value.toLowerCase();
  const rows = shownTable.rows
    .filter((row) => row.cells.some((cell) => typeof cell === "string" && cell.toLowerCase().includes(wanted)))
    .sort((a, b) => (ascends ? 1 : -1) * (Number(a.cells[order] > b.cells[order]) - Number(a.cells[order] < b.cells[order])));
  byId("tabs").replaceChildren();
  for (const each of tables)
    add(byId("tabs"), "button", each.title, { role: "tab", "aria-selected": `${each === shownTable}` }).onclick = () => {
      shownTable = each;
      drawTable();
    };
  byId("table").replaceChildren();
  drawHeadings(shownTable);
  const body = add(byId("table"), "tbody");
  for (const row of rows.slice(0, limit)) drawRow(body, row);
  Object.assign(byId("more"), {
    hidden: rows.length <= limit, textContent: `Show all ${count(rows.length)}`, onclick: () => drawTable(Infinity),
  });
}

/* The control-flow graph */

const BLOCK_WIDTH = 440;
const LINE_HEIGHT = 14;
const BLOCK_GAP = 26;
const LANE_WIDTH = 12;
const LABEL_ROOM = 56;
const MOST_LANES = 30;
const LONGEST_LINE = 62;

/** @param {Block} block */
function linesOf(block) {
  const hidden = block.length - block.code.length;
  return [...(hidden ? [`(${hidden} more before)`] : []), ...block.code]
    .map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE - 1)}…` : line));
}

/**
 * Gives each edge that passes blocks the innermost free lane on its side.
 * @param {Graph} graph
 */
function assignLanes(graph) {
  /** @type {[number, number][][][]} */
  const sides = [[], []];
  const lanes = new Map();
  const passing = graph.edges.filter(([from, to]) => to !== from + 1);
  for (const edge of passing.sort((a, b) => Math.abs(a[0] - a[1]) - Math.abs(b[0] - b[1]))) {
    const [low, high] = [Math.min(edge[0], edge[1]), Math.max(edge[0], edge[1])];
    const side = sides[Number(edge[1] > edge[0])];
    let lane = side.findIndex((taken) => taken.every(([start, end]) => end < low || high < start));
    if (lane < 0) lane = side.length < MOST_LANES ? side.push([]) - 1 : MOST_LANES - 1;
    side[lane].push([low, high]);
    lanes.set(edge, lane);
  }
  return { lanes, widths: sides.map((side) => LABEL_ROOM + (side.length + 1) * LANE_WIDTH) };
}

/** @param {Block} block @param {number} left @param {number} top @param {number} heat */
function drawBlock(block, left, top, heat) {
  const lines = linesOf(block);
  const height = (lines.length + 1) * LINE_HEIGHT + 10;
  const group = add(byId("graph"), "g", "", { class: "block", transform: `translate(${left} ${top})` });
  add(group, "rect", "", { width: BLOCK_WIDTH, height, rx: 4, "fill-opacity": 0.03 + 0.3 * heat });
  add(group, "text", `${block.address}  ${block.line ?? ""}`, { class: "heading", x: 8, y: LINE_HEIGHT });
  add(group, "text", `× ${count(block.count)}`, { class: "heading", x: BLOCK_WIDTH - 8, y: LINE_HEIGHT, "text-anchor": "end" });
  lines.forEach((line, index) => add(group, "text", line, { x: 8, y: (index + 2) * LINE_HEIGHT + 2 }));
  return { group, top, bottom: top + height };
}

/**
 * @param {Element} group
 * @param {{left: number, from: number, to: number, lane: number | undefined, label: string}} edge
 *     from the bottom of one block to the top of another
 */
function drawEdge(group, { left, from, to, lane, label }) {
  if (lane === undefined) {
    const x = left + BLOCK_WIDTH / 2;
    add(group, "path", "", { d: `M${x} ${from}V${to - 6}` });
    add(group, "polygon", "", { points: `${x},${to} ${x - 5},${to - 8} ${x + 5},${to - 8}` });
    add(group, "text", label, { x: x + 10, y: from + 16 });
    return;
  }
  const out = to > from ? 1 : -1;
  const [side, start, end] = [out > 0 ? left + BLOCK_WIDTH : left, from - 8, to + 10];
  add(group, "path", "", { d: `M${side} ${start}H${side + out * (LABEL_ROOM + lane * LANE_WIDTH)}V${end}H${side + 6 * out}` });
  add(group, "polygon", "", { points: `${side},${end} ${side + 8 * out},${end - 5} ${side + 8 * out},${end + 5}` });
  const atTarget = group.classList.contains("fan");
  add(group, "text", label, { x: side + 10 * out, y: (atTarget ? end : start) - 4, "text-anchor": out > 0 ? "start" : "end" });
}

/** @param {number} index */
function drawGraph(index) {
  const [svg, graph] = [byId("graph"), data.graphs[index]];
  const { lanes, widths: [left, right] } = assignLanes(graph);
  const most = graph.blocks.reduce((highest, block) => Math.max(highest, block.count), 1);
  const jumpsFrom = graph.blocks.map(() => 0);
  for (const [from] of lanes.keys()) jumpsFrom[from]++;
  field("graph-choice").value = `${index}`;
  svg.replaceChildren();

  let top = 12;
  const boxes = graph.blocks.map((block) => {
    const box = drawBlock(block, left, top, block.count / most);
    top = box.bottom + BLOCK_GAP;
    return box;
  });
  for (const edge of graph.edges) {
    const [from, to, times] = edge;
    const classes = `edge ${times >= most / 4 ? "hot" : ""} ${jumpsFrom[from] > 1 ? "fan" : ""}`;
    const group = add(svg, "g", "", { class: classes, "stroke-width": 1 + (2 * times) / most });
    add(group, "title", `${graph.blocks[from].address} → ${graph.blocks[to].address}: ${count(times)}`);
    drawEdge(group, { left, from: boxes[from].bottom, to: boxes[to].top, lane: lanes.get(edge), label: brief(times) });
    group.onclick = () => {
      boxes.forEach((box, each) => box.group.classList.toggle("chosen", each === to));
      byId("graph-frame").scrollTop = boxes[to].top - 100;
    };
  }
  svg.setAttribute("width", `${left + BLOCK_WIDTH + right}`);
  svg.setAttribute("height", `${top}`);
  byId("graph-frame").scrollTop = (boxes[graph.blocks.findIndex((block) => block.count === most)]?.top ?? 0) - 200;
}

drawSummary();
drawTimeline();
drawFlame();
drawTable();
data.graphs.forEach((_, index) => add(byId("graph-choice"), "option", data.functions[index].name.slice(0, 120), { value: index }));
byId("graph-section").hidden = !data.graphs.length;
if (data.graphs.length) drawGraph(0);
byId("search").oninput = drawFlame;
byId("filter").oninput = () => drawTable();
byId("graph-choice").onchange = () => drawGraph(Number(field("graph-choice").value));
