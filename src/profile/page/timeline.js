// API calls, NVTX ranges and the work of each stream. Drag to move; Ctrl and the wheel zoom.

const SLICE_COLOURS = { api: "#6b788c", kernel: "#2166c4", library: "#7048b8", copy: "#d9540f", fill: "#a8730a", nvtx: "#2b8a5e" };

// Gives each slice the first row of its track that is free when it starts.
function timelineRows(timeline) {
  return timeline.tracks.flatMap((track) => {
    const rows = [];
    for (const [start, ns, kind, name, count] of track.slices) {
      let row = rows.find((other) => other.end <= start);
      if (!row && rows.length < 6) rows.push((row = { name: rows.length ? "" : track.name, slices: [] }));
      row ??= rows.at(-1);
      row.end = start + ns;
      row.slices.push({ start, ns, kind, name: count > 1 ? `${name} and ${count - 1} more` : name });
    }
    return rows;
  });
}

function timelineView(timeline) {
  const [WIDTH, LEFT, ROW, TOP, SHARPNESS] = [1084, 170, 26, 22, 2];
  const rows = timelineRows(timeline);
  const height = TOP + ROW * rows.length;
  const canvas = html("canvas", { width: WIDTH * SHARPNESS, height: height * SHARPNESS });
  const pen = canvas.getContext("2d");
  pen.scale(SHARPNESS, SHARPNESS);
  pen.font = "12px Inter, system-ui, sans-serif";
  let [from, span] = [0, timeline.ns];
  const x = (ns) => LEFT + ((WIDTH - LEFT) * (ns - from)) / span;
  const pixels = (length) => (length * WIDTH) / canvas.clientWidth;
  const timeAt = (event) => from + (span * (pixels(event.offsetX) - LEFT)) / (WIDTH - LEFT);

  function drawSlice(slice, y) {
    const [left, right] = [Math.max(x(slice.start), LEFT), Math.min(x(slice.start + slice.ns), WIDTH)];
    if (right < left) return;
    pen.fillStyle = SLICE_COLOURS[slice.kind];
    pen.fillRect(left, y + 2, Math.max(right - left - 1, 1), ROW - 4);
    pen.fillStyle = "#fff";
    if (right - left > 30) pen.fillText(slice.name.slice(0, (right - left - 8) / 7), left + 4, y + 17);
  }

  function show(newFrom, newSpan) {
    span = Math.min(Math.max(newSpan, 1000), timeline.ns);
    from = Math.min(Math.max(newFrom, 0), timeline.ns - span);
    pen.clearRect(0, 0, WIDTH, height);
    pen.fillStyle = "#5d6878";
    pen.fillText(`from ${asTime(from)}`, 0, 14);
    for (const i of range(6)) pen.fillText(`| +${asTime((span * i) / 6)}`, x(from + (span * i) / 6), 14);
    rows.forEach((row, i) => {
      pen.fillStyle = "#17202e";
      pen.fillText(row.name, 0, TOP + ROW * i + 17, LEFT - 8);
      for (const slice of row.slices) drawSlice(slice, TOP + ROW * i);
    });
  }

  fill(canvas, {
    onwheel(event) {
      if (!event.ctrlKey) return;
      event.preventDefault();
      const factor = event.deltaY > 0 ? 1.3 : 1 / 1.3;
      show(timeAt(event) - (timeAt(event) - from) * factor, span * factor);
    },
    onpointermove(event) {
      if (event.buttons) show(from - (span * pixels(event.movementX)) / (WIDTH - LEFT), span);
      const [row, now, slack] = [rows[Math.floor((pixels(event.offsetY) - TOP) / ROW)], timeAt(event), span / 500];
      const slice = row?.slices.find((at) => at.start - slack <= now && now <= at.start + at.ns + slack);
      canvas.title = slice ? `${slice.name}: ${asTime(slice.ns)}` : "";
    },
  }, []);
  show(0, timeline.ns);
  return card("timeline", "wide", "Timeline",
    "as it ran on the CPU, not as a GPU would; Ctrl and the wheel zoom, dragging moves", canvas);
}
