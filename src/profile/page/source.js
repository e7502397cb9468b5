// The kernel's source, with each line's counts and heat.

const MOST_SOURCE_LINES = 1500;

// Roughly the cycles of an SM that a line takes: it issues four instructions in one, and serves one
// wavefront or four sectors.
function lineCost({ metrics }) {
  const count = (name) => metrics[name] ?? 0;
  return (count(METRIC.instructions) + count(METRIC.sectors) + count(METRIC.localSectors)) / 4 +
         count(METRIC.wavefronts);
}

function lineCells(metrics) {
  const cell = (text, isPoor) => html("td", { class: isPoor ? "poor" : "" }, text);
  const against = (name) => {
    const times = waste(metrics, name);
    if (times === null) return null;
    return times > 1.1 ? cell(`${asCount(metrics[name])} (${asFigure(times)}×)`, true) : cell(asCount(metrics[name]));
  };
  const lanes = metrics[METRIC.lanes];
  return [
    cell(metrics[METRIC.instructions] ? asCount(metrics[METRIC.instructions]) : ""),
    cell(lanes ? asFigure(lanes) : "", lanes < 24),
    cell(metrics[METRIC.divergent] ? asCount(metrics[METRIC.divergent]) : ""),
    against(METRIC.sectors) ?? against(METRIC.localSectors) ?? cell(""),
    against(METRIC.wavefronts) ?? cell(""),
  ];
}

// The counted lines, their neighbours, and what lies between those that are close.
function linesToShow(counted, text) {
  const numbers = new Set(counted);
  if (!text.length) return counted;
  counted.forEach((number, i) => {
    const last = counted[i + 1] - number <= 8 ? counted[i + 1] : number + 1;
    for (let n = Math.max(number - 1, 1); n <= Math.min(last, text.length); ++n) numbers.add(n);
  });
  return [...numbers].sort((a, b) => a - b);
}

function sourceView(launch, sources, chosen, choose) {
  const lines = [...launch.lines].sort((a, b) => lineCost(b) - lineCost(a)).slice(0, MOST_SOURCE_LINES);
  const hottest = lines.length ? lineCost(lines[0]) : 1;
  const rows = [...new Set(lines.map((line) => line.file))].map((file) => {
    const text = Object.hasOwn(sources, file) ? sources[file].replace(/^\uFEFF/, "").split(/\r?\n/) : [];
    const counted = new Map(lines.filter((line) => line.file === file).map((line) => [line.line, line]));
    const heading = file ? baseName(file) + (text.length ? "" : " (the file was not found)")
                         : "Lines of PTX. Build with -lineinfo to see the source.";
    const row = (number) => {
      const line = counted.get(number);
      const isHere = (access) => access?.file === file && access.line === number;
      const access = launch.accesses.findIndex(isHere);
      const styles = [!line && "idle", access >= 0 && "access", isHere(launch.accesses[chosen]) && "chosen"];
      const heat = line ? (0.5 * lineCost(line)) / hottest : 0;
      return html("tr", { class: styles.filter(Boolean).join(" "), style: `background: rgba(245, 130, 50, ${heat})`,
                          onclick: () => access >= 0 && choose(access) },
        html("td", { class: "number" }, number),
        html("td", { class: "code", title: text[number - 1] ?? "" }, text[number - 1]),
        lineCells(line?.metrics ?? {}));
    };
    return [
      html("tr", { class: "file" }, html("td", { colspan: 7, title: file }, heading)),
      linesToShow([...counted.keys()].sort((a, b) => a - b), text).map(row),
    ];
  });
  const headings = ["instructions", "lanes", "divergent", "sectors", "wavefronts"];
  return card("source", "wide", "Source",
    lines.length < launch.lines.length ? `the ${lines.length} busiest lines` : `${launch.sample ? "sampled" : "exact"} counts; click an access to see its warp`,
    html("div", { class: "listing" },
      html("table", {},
        html("tr", {}, html("th"), html("th", { class: "code" }), headings.map((name) => html("th", {}, name))),
        rows)));
}
