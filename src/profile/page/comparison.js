// Several GPUs or reports side by side. A bar shows a cost against the largest in its row.

function comparisonView({ headings, groups, hidden }) {
  const row = ({ title, cells }) => {
    const costs = cells.map((cell) => cell.cost).filter((cost) => cost !== null);
    const most = Math.max(...costs);
    const cell = ({ text, cost, change }) =>
      html("td", {}, text,
        change && html("b", { class: cost < costs[0] ? "better" : "worse" }, change.replace("x", "×")),
        cost !== null && most > 0 && costs.length > 1 &&
          html("span", { class: "bar", style: `width: ${(100 * cost) / most}%` }));
    return html("tr", { class: title === "~time" ? "main" : "" }, html("th", {}, title), cells.map(cell));
  };
  const group = ({ title, rows }) =>
    html("section", { class: "wide compared" }, html("h2", {}, title),
      html("table", {}, html("tr", {}, html("td"), headings.map((heading) => html("th", {}, heading))), rows.map(row)));
  return [
    html("header", { id: "comparison" }, html("h1", {}, "Side by side"),
      note("Counts are sums over the launches. Multiples are of the first column that has the kernel.")),
    ...groups.map(group),
    note(hidden ? `and ${plural(hidden, "shorter kernel")}` : ""),
  ];
}
