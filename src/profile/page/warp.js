// One warp's request: its lanes against the sectors or the banks that serve them.

const WARP_LEFT = 62;
const WARP_WIDTH = 1020;
const COLUMN = WARP_WIDTH / 32;
const columnCentre = (column) => WARP_LEFT + (column + 0.5) * COLUMN;

const activeLanes = (access) => range(32).filter((lane) => access.worst.offsets[lane] !== null);

function laneRow(access) {
  return [
    label(0, 20, "lanes", "faint", "start"),
    range(32).map((lane) => [
      shape("circle", { cx: columnCentre(lane), cy: 16, r: 12,
                        class: access.worst.offsets[lane] === null ? "pale" : "good" }),
      label(columnCentre(lane), 20, lane, "inverse"),
    ]),
  ];
}

function wire(lane, x) {
  const from = columnCentre(lane);
  return shape("path", { d: `M${from},28C${from},58 ${x},52 ${x},82`, class: "wire" });
}

function sectorPicture(access) {
  const { offsets } = access.worst;
  const width = access.memory === "local" ? 4 : Math.min(access.width, 32);
  const sectorOf = (lane) => Math.floor(offsets[lane] / 32);
  const sectors = [...new Set(activeLanes(access).map(sectorOf))].sort((a, b) => a - b);
  const pitch = Math.min(WARP_WIDTH / sectors.length, WARP_WIDTH / 4);
  const left = WARP_LEFT + (WARP_WIDTH - pitch * sectors.length) / 2;
  const size = pitch - 5;
  const start = (sector) => left + sectors.indexOf(sector) * pitch + 2.5;
  const byte = (lane) => start(sectorOf(lane)) + (size * (offsets[lane] % 32)) / 32;
  const every = Math.ceil(sectors.length / 8);
  return picture(1084, 162, "Lanes against sectors",
    activeLanes(access).map((lane) => wire(lane, byte(lane) + (size * width) / 64)),
    laneRow(access),
    label(0, 106, "sectors", "faint", "start"),
    label(0, 138, "byte", "faint", "start"),
    sectors.map((sector, i) => [
      shape("rect", { x: start(sector), y: 82, width: size, height: 40, class: "unused sector" }),
      i % every === 0 && label(start(sector), 138, (sector * 32).toLocaleString("en"), "faint", "start"),
    ]),
    activeLanes(access).map((lane) =>
      shape("rect", { x: byte(lane), y: 82, width: (size * width) / 32, height: 40, class: "good",
                      stroke: "#fff", "stroke-width": 0.5 })),
    label(WARP_LEFT + WARP_WIDTH / 2, 158,
          "Memory moves whole sectors of 32 bytes. Blue bytes are used; orange ones come along for nothing.",
          "faint"));
}

function bankPicture(access) {
  const { offsets, ideal } = access.worst;
  const takesTurns = access.operation === "atomic" || access.operation === "reduction";
  const banks = range(32).map(() => new Map());
  for (const lane of activeLanes(access)) {
    for (const part of range(Math.ceil(access.width / 4))) {
      const word = Math.floor(offsets[lane] / 4) + part;
      const [bank, key] = [banks[word % 32], takesTurns ? lane : word];
      bank.set(key, [...(bank.get(key) ?? []), lane]);
    }
  }
  const depth = Math.max(...banks.map((bank) => bank.size));
  const row = Math.min(22, 128 / depth);
  const cell = (column, level, lanes) => [
    shape("rect", { x: WARP_LEFT + column * COLUMN + 2, y: 106 + level * row, width: COLUMN - 4,
                    height: row - 1, class: `word ${level < ideal ? "good" : "waste"}` },
          shape("title", {}, `lane ${lanes.join(", ")}`)),
    row >= 14 && label(columnCentre(column), 110 + (level + 0.5) * row,
                       lanes.length > 1 ? `×${lanes.length}` : lanes[0], "inverse"),
  ];
  const bottom = 106 + depth * row;
  return picture(1084, bottom + 24, "Lanes against banks",
    activeLanes(access).map((lane) => wire(lane, columnCentre(Math.floor(offsets[lane] / 4) % 32))),
    laneRow(access),
    label(0, 97, "banks", "faint", "start"),
    label(0, 121, "words", "faint", "start"),
    banks.map((bank, column) => [
      shape("rect", { x: WARP_LEFT + column * COLUMN + 2, y: 82, width: COLUMN - 4, height: 21, rx: 3, class: "box" }),
      label(columnCentre(column), 97, column),
      [...bank.values()].map((lanes, level) => cell(column, level, lanes)),
    ]),
    label(WARP_LEFT + WARP_WIDTH / 2, bottom + 19,
          "A bank serves one word in each wavefront. Orange words wait for their turn.", "faint"));
}

const accessName = (access) => `line ${access.line}: ${access.memory} ${access.operation}`;

function warpView(launch, chosen, choose) {
  const access = launch.accesses[chosen];
  if (!access) return card("warp", "wide", "One warp", "", note("This kernel accesses no memory."));
  const first = Math.max(0, chosen - 12);
  const chips = launch.accesses.slice(first, first + 24).map((other, i) =>
    html("button", { "aria-current": first + i === chosen, onclick: () => choose(first + i) }, accessName(other)));
  const served = plural(access.worst.actual, access.unit.slice(0, -1));
  return card("warp", "wide", `One warp: ${served} where ${access.worst.ideal} would do`,
    `the worst of ${plural(access.requests, "request")}, ${plural(access.width, "byte")} a lane`,
    html("div", { class: "chips" }, chips),
    access.memory === "shared" ? bankPicture(access) : sectorPicture(access));
}
