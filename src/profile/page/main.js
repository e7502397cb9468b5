// Puts the page together for the chosen kernel and launch. "#2" in the address opens the second.

const report = JSON.parse(document.getElementById("data").textContent);
const timeline = timelineView(report.timeline);

const dimensions = (size) => size.slice(0, size[2] > 1 ? 3 : size[1] > 1 ? 2 : 1).join(" × ");

// As a shell reads it.
const firstWord = (command) => command.match(/^(?:'[^']*'|[^ ])*/)[0].replace(/'([^']*)'|\\(.)/g, "$1$2");

function showKernelList(chosen) {
  const longest = report.kernels[0]?.metrics[METRIC.time];
  const entry = (kernel, index) =>
    html("button", { "aria-current": index === chosen, title: kernel.kernel, onclick: () => (location.hash = index + 1) },
      html("span", { class: "name" }, briefName(kernel.kernel, 24)),
      html("span", {}, `~${asTime(kernel.metrics[METRIC.time])}`),
      html("span", { class: "share", style: `width: ${(100 * kernel.metrics[METRIC.time]) / longest}%` }));
  const hidden = report.kernel_count - report.kernels.length;
  document.getElementById("kernels").replaceChildren(
    html("p", { class: "brand" }, "Softwarp profile"),
    note(baseName(firstWord(report.command))),
    note(`${report.gpu.product}, ${report.gpu.sms} SMs`),
    note(`${plural(report.launches, "launch", "launches")}, ~${asTime(report.ns)}`),
    html("div", { class: "list" }, report.kernels.map(entry)),
    note(hidden ? `and ${plural(hidden, "shorter kernel")}` : ""),
    note("~ marks an estimate."));
}

function heading(kernel, launch, open) {
  const chips = kernel.shown.map((other) =>
    html("button", { "aria-current": other === launch, onclick: () => open(other) },
      `launch ${other.id}${other.repeats > 1 ? ` ×${other.repeats}` : ""}: ~${asTime(other.metrics[METRIC.time])}`));
  const facts = [
    `grid ${dimensions(launch.grid)}`,
    `block ${dimensions(launch.block)}`,
    plural(kernel.launches, "launch", "launches"),
    kernel.distinct > kernel.shown.length && `the longest ${kernel.shown.length} are shown`,
    launch.failed && "cut short by a fault",
  ];
  return html("header", {},
    html("h1", { title: kernel.kernel }, briefName(kernel.kernel, 120)),
    note(facts.filter(Boolean).join(" · ")),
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
  return card("advice", "wide", "Advice", "with the share of the time that each change would save",
    launch.advice.length ? launch.advice.slice(0, 8).map(item) : note("Nothing here is wasted in a way that the profiler knows."));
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
         `requests are exact; caches are modelled${launch.model.sampled ? " from a sample of the accesses" : ""}`,
         memoryChart(launch, gpu)),
    card("occupancy", "wide", "Occupancy",
         `${plural(occupancy.blocks_per_sm, "block")} an SM, limited by ${occupancy.limited_by}; ` +
           waves,
         occupancyCharts(launch, gpu)),
    timeline,
    metricTable(launch));
  choose(launch.advice.find((advice) => "access" in advice)?.access ?? 0);
}

function showKernel() {
  const wanted = Number(location.hash.slice(1)) - 1;
  const index = report.kernels[wanted] ? wanted : 0;
  showKernelList(index);
  const kernel = report.kernels[index];
  if (kernel) showLaunch(kernel, kernel.shown[0]);
  else document.getElementById("launch").replaceChildren(html("header", {}, html("h1", {}, "No kernel was launched")), timeline);
}

document.title = `Softwarp profile: ${report.command}`;
addEventListener("hashchange", showKernel);
showKernel();
