// The roofline, the resources' times, the memory chart and the occupancy curves.

const dramBytes = (launch) =>
  launch.metrics["dram__bytes_read.sum"] + launch.metrics["dram__bytes_write.sum"];

function rooflinePoint(launch) {
  const { operations } = launch.roofline;
  return [operations / Math.max(dramBytes(launch), 1), (operations / launch.metrics[METRIC.time]) * 1e9];
}

function rooflineChart(launch, others, gpu) {
  const { precision, operations, peak_per_second: peak } = launch.roofline;
  const bandwidth = gpu.dram_bytes_per_second;
  const [intensity, rate] = operations ? rooflinePoint(launch) : [1, peak];
  const decades = (low, high) => [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const [left, right] = decades(Math.min(intensity, 0.1), Math.max(intensity, (4 * peak) / bandwidth));
  const [bottom, top] = decades(Math.min(rate, 10 ** left * bandwidth), 1.5 * peak);
  const x = (value) => 56 + (470 * (Math.log10(value) - left)) / (right - left);
  const y = (value) => 236 - (226 * (Math.log10(value) - bottom)) / (top - bottom);
  const powers = (from, to) => range(to - from + 1).map((i) => 10 ** (from + i));
  const dot = (other, radius, style) => {
    const [cx, cy] = [x(rooflinePoint(other)[0]), y(rooflinePoint(other)[1])];
    const inside = cx >= 56 && cx <= 526 && cy <= 236;
    return inside && shape("circle", { cx, cy, r: radius, class: style }, shape("title", {}, other.kernel));
  };
  const roof = [[10 ** left, 10 ** left * bandwidth], [peak / bandwidth, peak], [10 ** right, peak]];
  const onRight = x(intensity) > 330;
  return picture(540, 276, "Roofline",
    powers(left, right).map((value) => [
      shape("line", { x1: x(value), x2: x(value), y1: 10, y2: 236, class: "grid" }),
      label(x(value), 252, asCount(value), "faint"),
    ]),
    powers(bottom, top).map((value) => [
      shape("line", { x1: 56, x2: 526, y1: y(value), y2: y(value), class: "grid" }),
      label(50, y(value) + 4, asCount(value), "faint", "end"),
    ]),
    label(291, 272, "operations per byte of DRAM traffic", "faint"),
    shape("polyline", { class: "curve", points: roof.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    label(520, y(peak) - 7, `${precision} peak: ${asRate(peak)}`, "", "end"),
    label(64, 26, `DRAM: ${asBytes(bandwidth)}/s`, "", "start"),
    others
      .filter((other) => other.roofline.operations && other.roofline.precision === precision)
      .map((other) => dot(other, 4, "pale")),
    operations
      ? [dot(launch, 7, "waste"),
         label(x(intensity) + (onRight ? -10 : 12), Math.min(y(rate) + 20, 230),
               `~${asRate(rate)}`, "strong", onRight ? "end" : "start")]
      : label(520, 224, "This kernel does no floating-point arithmetic.", "faint", "end"));
}

function resourceChart(launch) {
  const total = launch.metrics[METRIC.time];
  const busy = Object.entries(launch.model.busy_ns)
    .filter(([, ns]) => ns > 0)
    .sort((a, b) => b[1] - a[1])
    .slice(0, 7);
  const bar = (name, ns, row, style) => [
    label(160, 27 + 33 * row, name, style === "pale" ? "strong" : "", "end"),
    shape("rect", { x: 170, y: 12 + 33 * row, width: Math.max((290 * ns) / total, 1.5), height: 21, rx: 3, class: style }),
    label(178 + (290 * ns) / total, 27 + 33 * row, asTime(ns), "", "start"),
  ];
  return picture(540, 276, "The time that each resource needs",
    bar("whole launch", total, 0, "pale"),
    busy.map(([name, ns], i) => bar(name, ns, i + 1, name === launch.model.bound_by ? "waste" : "good")));
}

function memoryChart(launch, gpu) {
  const { metrics } = launch;
  const requests = (isShared, isLoad) =>
    launch.accesses
      .filter((at) => (at.memory === "shared") === isShared)
      .filter((at) => (at.operation === "load" || (at.operation === "copy" && !isShared)) === isLoad)
      .reduce((sum, at) => sum + at.requests, 0);
  const box = (x, y, height, title, detail) => [
    shape("rect", { x, y, width: 150, height, rx: 8, class: "box" }),
    label(x + 75, y + height / 2 - 3, title, "strong"),
    label(x + 75, y + height / 2 + 16, detail),
  ];
  const arrow = (from, to, y, text, dy) => {
    const back = to > from ? -9 : 9;
    return [
      shape("path", { d: `M${from},${y}H${to + back}`, class: "wire", "stroke-width": 2.5 }),
      shape("path", { d: `M${to},${y}l${back},-6v12z`, fill: "#8793a6" }),
      label((from + to) / 2, y + dy, text),
    ];
  };
  const link = (x, y, read, written) => [
    arrow(x + 156, x + 4, y - 8, read, -8),
    arrow(x + 4, x + 156, y + 8, written, 18),
  ];
  const counted = (count, what) => `${asCount(count)} ${what}`;
  const hits = (name) => `~${metrics[name].toFixed(0)}% hits`;
  const dramShare = metrics["dram__throughput.avg.pct_of_peak_sustained_elapsed"].toFixed(0);
  return picture(1084, 180, "Memory chart",
    box(2, 8, 166, "Kernel", counted(metrics[METRIC.instructions], "instructions")),
    link(152, 46, counted(requests(false, true), "loads"), counted(requests(false, false), "writes")),
    box(312, 8, 76, "L1", hits("l1tex__t_sector_hit_rate.pct")),
    link(152, 136, counted(requests(true, true), "loads"), counted(requests(true, false), "writes")),
    box(312, 98, 76, "Shared memory", counted(metrics[METRIC.wavefronts], "wavefronts")),
    link(462, 46, `~${asBytes(32 * metrics["lts__t_sectors_op_read.sum"])}`,
         `~${asBytes(32 * metrics["lts__t_sectors_op_write.sum"])}`),
    box(622, 8, 166, "L2", hits("lts__t_sector_hit_rate.pct")),
    link(772, 91, `~${asBytes(metrics["dram__bytes_read.sum"])}`,
         `~${asBytes(metrics["dram__bytes_write.sum"])}`),
    box(932, 8, 166, "DRAM", `~${dramShare}% of ${asBytes(gpu.dram_bytes_per_second)}/s`));
}

function occupancyCurve(title, points, current, launch, gpu, unit = 1) {
  const last = Math.max(points.at(-1)[0], current);
  const x = (value) => 44 + (296 * value) / last;
  const y = (warps) => 140 - (128 * warps) / gpu.warps_per_sm;
  const all = [...points, [current, launch.occupancy.warps_per_sm]].sort((a, b) => a[0] - b[0]);
  const tick = 2 ** Math.floor(Math.log2(last / 3));
  return picture(360, 180, `Occupancy by ${title}`,
    [0, 50, 100].map((percent) => {
      const at = y((percent / 100) * gpu.warps_per_sm);
      return [shape("line", { x1: 44, x2: 340, y1: at, y2: at, class: "grid" }),
              label(38, at + 4, `${percent}%`, "faint", "end")];
    }),
    range(Math.floor(last / tick) + 1).map((i) => label(x(i * tick), 156, (i * tick) / unit, "faint")),
    label(192, 176, `${title}: ${asFigure(current / unit)}`),
    shape("polyline", { class: "curve", points: all.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") }),
    shape("circle", { cx: x(current), cy: y(launch.occupancy.warps_per_sm), r: 6, class: "waste" }));
}

function occupancyCharts(launch, gpu) {
  const { metrics, curves } = launch;
  const shared = metrics.launch__shared_mem_per_block_static + metrics.launch__shared_mem_per_block_dynamic;
  return html("div", { class: "curves" },
    occupancyCurve("threads a block", curves.threads, metrics.launch__block_size, launch, gpu),
    occupancyCurve("registers a thread", curves.registers, metrics[METRIC.registers], launch, gpu),
    occupancyCurve("KiB of shared memory a block", curves.shared, shared, launch, gpu, 1024));
}
