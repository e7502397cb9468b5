// Builds elements. Children that are not nodes become text, so the program's names and source can
// never be taken for markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) node.append(child);
  }
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const picture = (width, height, title, ...children) =>
  shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, children);

const label = (x, y, text, style = "", anchor = "middle") =>
  shape("text", { x, y, class: style, "text-anchor": anchor }, text);

const card = (id, style, title, note, ...children) =>
  html("section", { id, class: style }, html("h2", {}, title, html("small", {}, note)), children);

const note = (text) => html("p", { class: "note" }, text);

const range = (count) => Array.from({ length: count }, (_, i) => i);

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; ++unit) value /= 1000;
  return `${Number(value.toPrecision(3))}${units[unit]}`;
}

const asTime = (ns) => scaled(ns, [" ns", " µs", " ms", " s"]);
const asBytes = (bytes) => scaled(bytes, [" B", " kB", " MB", " GB", " TB"]);
const asRate = (rate) => scaled(rate, ["", "k", "M", "G", "T", "P"].map((prefix) => ` ${prefix}FLOP/s`));
const asCount = (count) => scaled(count, ["", "k", "M", "G", "T", "P"]);
const asFigure = (value) => String(Number(value.toFixed(1)));
const plural = (count, word, many = `${word}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? word : many}`;
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

// A library's kernel has a name of thousands of characters, which starts with its namespaces.
function briefName(name, most) {
  if (name.length <= most) return name;
  const bare = name.replace(/^[^<]*::/, "");
  return bare.length <= most ? bare : `${bare.slice(0, most)}…`;
}

const METRIC = {
  time: "gpu__time_duration.sum",
  instructions: "softwarp__ptx_inst_executed.sum",
  lanes: "smsp__thread_inst_executed_per_inst_executed.ratio",
  divergent: "smsp__sass_branch_targets_threads_divergent.sum",
  sectors: "memory_l2_theoretical_sectors_global",
  localSectors: "memory_l2_theoretical_sectors_local",
  wavefronts: "memory_l1_wavefronts_shared",
  occupancy: "sm__maximum_warps_per_active_cycle_pct",
  registers: "launch__registers_per_thread",
};

// How many times the ideal a count is, or null if there is none.
const waste = (metrics, name) => (metrics[name] ? metrics[name] / metrics[`${name}_ideal`] : null);
