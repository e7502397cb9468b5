// Puts the page together for the chosen kernel and launch. "#2" in the address opens the second
// kernel, and "#2@3" the second of the third GPU. Without either, a comparison comes first.

const { reports, comparison } = JSON.parse(document.getElementById("data").textContent);
const timelines = reports.map((other) => timelineView(other.timeline));
let report = reports[0];

// As a shell reads it.
const firstWord = (command) => command.match(/^(?:'[^']*'|[^ ])*/)[0].replace(/'([^']*)'|\\(.)/g, "$1$2");

function kernelList(run, chosen) {
  const longest = Math.max(...run.kernels.map((kernel) => kernel.metrics[METRIC.time]));
  const suffix = run === reports[0] ? "" : `@${reports.indexOf(run) + 1}`;
  const entry = (kernel, index) =>
    html("button", { "aria-current": kernel === chosen, title: kernel.kernel, onclick: () => (location.hash = index + 1 + suffix) },
      html("span", { class: "name" }, briefName(kernel.kernel, 24)),
      html("span", {}, `~${asTime(kernel.metrics[METRIC.time])}`),
      kernel.has_others && html("span", { class: "configuration" }, kernel.configuration),
      html("span", { class: "share", style: `width: ${(100 * kernel.metrics[METRIC.time]) / longest}%` }));
  return html("div", { class: "list" },
    note(`${run.gpu.product}, ${run.gpu.sms} SMs`),
    note(`${plural(run.launches, "launch", "launches")}, ~${asTime(run.ns)}`),
    run.kernels.map(entry),
    note(run.hidden ? `and ${plural(run.hidden, "shorter kernel or configuration", "shorter kernels and configurations")}` : ""));
}

function showNavigation(chosen) {
  document.getElementById("kernels").replaceChildren(html("div", {},
    html("p", { class: "brand" }, "Softwarp profile"),
    report && note(baseName(firstWord(report.command))),
    comparison && html("div", { class: "list" },
      html("button", { "aria-current": !chosen, onclick: () => (location.hash = "") }, "Side by side")),
    reports.map((run) => kernelList(run, chosen)),
    note("~ marks an estimate.")));
}

function sampleNote({ sample, metrics }) {
  if (!sample) return null;
  const spread = sample.error ? `within about ${Math.max(100 * sample.error, 0.1).toFixed(1)}%` : "which all counted the same";
  return html("p", { id: "sample", class: "sample" },
    html("b", {}, "Sampled. "),
    `Counts are scaled up from ${sample.blocks.toLocaleString("en")} of ${plural(metrics.launch__grid_size, "block")}, ${spread}. `,
    sample.depends_on_data && "The kernel branches on its data, so a rare block may have been missed. ",
    html("code", {}, "--sample never"), " counts all.");
}

function heading(kernel, launch, open) {
  const chips = kernel.shown.map((other) =>
    html("button", { "aria-current": other === launch, onclick: () => open(other) },
      `launch ${other.id}${other.repeats > 1 ? ` ×${other.repeats}` : ""}: ~${asTime(other.metrics[METRIC.time])}`));
  const dimensions = (size) => size.slice(0, size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1).join(" × ");
  const shared = launch.metrics.launch__shared_mem_per_block_dynamic;
  const facts = [
    reports.length > 1 && report.gpu.product,
    `grid ${dimensions(launch.grid)}`,
    `block ${dimensions(launch.block)}`,
    shared && `${plural(shared, "byte")} of dynamic shared memory`,
    plural(kernel.launches, "launch", "launches"),
    kernel.launched_at && `from ${baseName(kernel.launched_at)}`,
    kernel.distinct > kernel.shown.length && `the longest ${kernel.shown.length} are shown`,
    launch.failed && "cut short by a fault",
  ];
  return html("header", {},
    html("h1", { title: kernel.kernel }, briefName(kernel.kernel, 120)),
    note(facts.filter(Boolean).join(" · ")),
    sampleNote(launch),
    chips.length > 1 && html("div", { class: "chips" }, chips));
}

function tiles(launch) {
  const { metrics } = launch;
  const tile = (title, value, detail, isPoor) =>
    html("div", { class: isPoor ? "tile poor" : "tile" },
      html("span", { class: "note" }, title), html("b", {}, value), html("span", { class: "note" }, detail));
  const against = (title, name) => {
    const times = waste(metrics, name);
    return times === null ? tile(title, "–", "not used") : tile(title, `${asFigure(times)}×`, "the ideal", times > 1.1);
  };
  const mark = launch.estimated_metrics.includes(METRIC.occupancy) ? "~" : "";
  return html("div", { id: "summary", class: "tiles" },
    tile("Estimated time", `~${asTime(metrics[METRIC.time])}`, `bound by ${launch.model.bound_by}`),
    against("Global sectors", METRIC.sectors),
    against("Shared wavefronts", METRIC.wavefronts),
    tile("Active lanes", asFigure(metrics[METRIC.lanes]), "of 32", metrics[METRIC.lanes] < 24),
    tile("Occupancy", `${mark}${metrics[METRIC.occupancy].toFixed(0)}%`,
         `${metrics.launch__waves_per_multiprocessor || "under 0.01"} waves`, metrics[METRIC.occupancy] < 50));
}

function adviceView(launch, choose) {
  const item = (advice) =>
    html("button", { class: "advice", onclick: () => "access" in advice && choose(advice.access) },
      html("span", { class: "gain" }, advice.estimated_gain >= 0.005 ? `~${(100 * advice.estimated_gain).toFixed(0)}%` : "small"),
      html("span", {}, html("span", { class: "message" }, advice.message), html("span", { class: "note" }, advice.remedy)));
  const [first, rest] = [launch.advice.slice(0, 8), launch.advice.slice(8)];
  return card("advice", "wide", "Advice", "with the share of the time that each change would save",
    first.length ? first.map(item) : note("Nothing here is wasted in a way that the profiler knows."),
    rest.length > 0 && html("details", {}, html("summary", {}, `${rest.length} more`), rest.map(item)));
}

function metricTable(launch) {
  const row = ([name, value]) =>
    html("tr", {}, html("td", { class: "code" }, name),
      html("td", {}, (launch.estimated_metrics.includes(name) ? "~" : "") + value.toLocaleString("en")));
  return html("section", { id: "metrics", class: "wide" },
    html("details", {}, html("summary", {}, "All metrics"), html("table", {}, Object.entries(launch.metrics).map(row))));
}

function showLaunch(kernel, launch) {
  const { gpu } = report;
  function choose(access) {
    const scrolled = document.querySelector(".listing")?.scrollTop ?? 0;
    document.getElementById("warp").replaceWith(warpView(launch, access, choose));
    document.getElementById("source").replaceWith(sourceView(launch, report.sources, access, choose));
    const [listing, row] = [document.querySelector(".listing"), document.querySelector("tr.chosen")];
    const isVisible = !row || (row.offsetTop > scrolled + 20 && row.offsetTop < scrolled + listing.clientHeight - 20);
    listing.scrollTop = isVisible ? scrolled : row.offsetTop - listing.clientHeight / 2;
  }
  const { occupancy } = launch;
  const [full, tail] = [plural(occupancy.full_waves, "full wave"), plural(occupancy.tail_blocks, "block")];
  const waves = !occupancy.full_waves ? "less than one wave" : occupancy.tail_blocks ? `${full} and a tail of ${tail}` : full;
  document.getElementById("launch").replaceChildren(
    heading(kernel, launch, (other) => showLaunch(kernel, other)),
    tiles(launch),
    adviceView(launch, choose),
    html("section", { id: "source" }),
    html("section", { id: "warp" }),
    card("resources", "", "Time each resource needs", "estimated", resourceChart(launch)),
    card("roofline", "", "Roofline", "operations a second, estimated",
         rooflineChart(launch, report.kernels.map((other) => other.shown[0]), gpu)),
    card("memory", "wide", "Memory",
         `requests are ${launch.sample ? "sampled" : "exact"}; caches are modelled${launch.model.sampled ? " from a sample of the accesses" : ""}`,
         memoryChart(launch, gpu)),
    card("occupancy", "wide", "Occupancy",
         `${plural(occupancy.blocks_per_sm, "block")} an SM, limited by ${occupancy.limited_by}; ` +
           waves,
         occupancyCharts(launch, gpu)),
    timelines[reports.indexOf(report)],
    metricTable(launch));
  choose(launch.advice.find((advice) => "access" in advice)?.access ?? 0);
}

function showChosen() {
  const [kernelNumber, runNumber] = location.hash.slice(1).split("@").map(Number);
  report = reports[runNumber - 1] ?? reports[0];
  const kernel = report?.kernels[kernelNumber - 1] ?? (comparison ? null : report.kernels[0]);
  showNavigation(kernel);
  const main = document.getElementById("launch");
  if (kernel) showLaunch(kernel, kernel.shown[0]);
  else if (comparison) main.replaceChildren(...comparisonView(comparison));
  else main.replaceChildren(html("header", {}, html("h1", {}, "No kernel was launched")), timelines[0]);
}

document.title = `Softwarp profile: ${report?.command ?? comparison.headings.join(", ")}`;
addEventListener("hashchange", showChosen);
showChosen();
