// The chart, on uPlot: any stretch of the history, with its results, flags, limits and forecast.

const BUCKETS = 1200;
const chart = {
  plot: null,
  data: null, // as the service gave them
  range: null, // the stretch that the user has chosen, or null while it follows the last row
  shown: [0, 1],
  ask: latestOnly(),
};

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const levelOf = (value) => (current.view.classes ? current.view.classes.indexOf(String(value)) : value);
const shadeOf = (status) => (status === "ok" ? null : ["untrained", "stopped"].includes(status) ? "idle" : "flag");

async function loadChart() {
  const spans = lengthsOf([60, 400, 1400, 10000, 40000]);
  const options = spans.map((x) => [`Last ${clock.lengthShown(x)}`, x]);
  fillSelect(byId("span"), [...options, ["Whole history", "all"], ["Chosen range", "range"]], spans[1]);
  byId("span").lastChild.hidden = true;
  const span = byId("span").value;
  const start = span === "all" ? {} : { start: (current.view.t ?? 0) - span };
  const ends = chart.range ? { start: chart.range[0], end: chart.range[1] } : start;
  const reply = await chart.ask("chart", { ...subject(), ...ends, buckets: BUCKETS });
  if (!reply?.ok) return;
  const { extent, labels } = reply.body;
  // Results that wait beyond the last row must not squeeze the rows out, unless all is asked for.
  const near = labels.map(({ t }) => t).filter((t) => span === "all" || t <= extent[1] + span / 4);
  const [first, last] = [Math.min(extent[0] ?? 0, ...near), Math.max(extent[1] ?? 0, ...near)];
  chart.data = { ...reply.body, start: Math.max(ends.start ?? first, first), end: last };
  drawChart();
}

function clearChart() {
  chart.plot?.destroy();
  chart.plot = chart.data = null;
}

// Each bucket is drawn from one of its extremes to the other, so a peak always has its height.
function columnsOf(data) {
  const points = [];
  data.t.forEach((_, i) => {
    const band = [data.lower[i], data.upper[i]];
    const ends = [data.least[i], data.most[i]];
    if (data.most[i + 1] + data.least[i + 1] < ends[0] + ends[1]) ends.reverse();
    if (data.gap_before[i]) points.push([(data.last[i - 1] + data.first[i]) / 2, null, null, null]);
    points.push([data.first[i], ends[0], ...band]);
    if (data.rows[i] > 1) points.push([data.last[i], ends[1], ...band]);
  });
  return [0, 1, 2, 3].map((k) => points.map((point) => point[k]));
}

function valueRange() {
  const { data } = chart;
  if (current.view.classes) return [-0.5, Math.max(current.view.classes.length, 1) - 0.5];
  // A new model's first predictions have no band, and are 0 whatever the target's size.
  const banded = [data.least, data.most].flatMap((own) => own.filter((_, i) => data.lower[i] !== null && data.status[i] !== "untrained"));
  const results = data.labels.filter((x) => x.outcome !== "doubted").map((x) => x.value);
  const core = [...banded, ...results, ...(banded.length || results.length ? [] : data.most)].filter((x) => x !== null);
  if (!core.length) return [0, 1];
  const [least, most] = [Math.min(...core), Math.max(...core)];
  const size = Math.max(most - least, widthOf(current.target.said) ?? 0) || Math.abs(most) || 1;
  // A band or a limit that is far from the predictions runs off the chart.
  const others = [...data.lower, ...data.upper, ...(current.target.spec ?? []), ...(forecastShown()?.said ?? [])];
  const near = others.filter((x) => x !== null && x > least - size && x < most + size);
  return [Math.min(least, ...near) - size / 20, Math.max(most, ...near) + size / 20];
}

const forecastShown = () => (chart.range || current.view.classes ? null : outlook.forecast);

function drawChart() {
  const { data } = chart;
  if (!data || !current.target) return;
  const end = Math.max(data.end, forecastShown()?.t ?? -Infinity);
  const start = Math.min(data.start, end - (current.view.spacing || 1));
  chart.shown = chart.range ?? [start, end + (end - start) / 100];
  const size = { width: byId("chart").clientWidth, height: byId("chart").clientHeight };
  chart.plot ??= new uPlot({ ...size, ...plotOptions() }, [[], [], [], []], byId("chart"));
  if (size.width !== chart.plot.width) chart.plot.setSize(size);
  chart.plot.setData(columnsOf(data));
  if (!byId("range").typing) [byId("from").value, byId("to").value] = chart.shown.map((t) => typedRoundly(Number(t.toPrecision(12))));
  const keys = [
    ["line", "estimate", true],
    ["band", "90% interval", !current.view.classes],
    ["dot", "lab result", true],
    ["ring", "result not in use", data.labels.some(isUnused)],
    ["flag", "flagged", true],
    ["idle", "untrained or stopped", data.status.some((x) => shadeOf(x) === "idle")],
    ["limit", "specification", current.target.spec],
    ["ahead", "forecast", forecastShown()],
  ];
  const entries = keys.filter((x) => x[2]).map(([kind, text]) => element("span", [element("span", "", `key ${kind}`), ` ${text}`], "entry"));
  byId("keys").replaceChildren(...entries, element("span", `Times: ${clock.name}`, "entry"));
}

function plotOptions() {
  const [ink, rule] = [() => colour("quiet"), { stroke: () => colour("rule"), width: 1 }];
  const axis = { stroke: ink, grid: rule, ticks: rule, font: "12px system-ui, sans-serif" };
  const ticks = (plot) => clock.ticks(...chart.shown, Math.max(plot.width / 110, 4));
  const classes = { splits: () => current.view.classes.map((_, i) => i), values: () => current.view.classes.map((x) => x.slice(0, 14)) };
  const numbers = { values: (_, levels) => levels.map((x) => tidy(Number(x.toPrecision(12)))) };
  const edge = { width: 0, points: { show: false } };
  const alone = (plot) => plot.data[1].flatMap((y, i, all) => (y !== null && (all[i - 1] ?? all[i + 1] ?? null) === null ? [i] : []));
  const paths = current.view.classes ? { paths: uPlot.paths.stepped({ align: 1 }) } : {};
  return {
    padding: [12, 32, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: 5 }, bind: { dblclick: () => () => followRows() } },
    scales: { x: { time: false, range: () => chart.shown }, y: { range: valueRange } },
    axes: [
      { ...axis, splits: (plot) => ticks(plot).map((x) => x[0]), values: (plot) => ticks(plot).map((x) => x[1]) },
      { ...axis, ...(current.view.classes ? classes : numbers), size: (_, texts) => 20 + 7 * Math.max(2, ...(texts ?? []).map((x) => x.length)) },
    ],
    series: [{}, { stroke: () => colour("line"), width: 1.6, points: { show: false, filter: alone }, ...paths }, edge, edge],
    bands: [{ series: [3, 2], fill: () => colour("band") }],
    hooks: { drawClear: [clipped(drawShades)], draw: [clipped(drawLimits), drawResults, showReadout], setCursor: [showReadout], setSelect: [zoomToSelection] },
  };
}

// A drawing that stays inside the axes. It gets the canvas, and the places of times and values.
function clipped(draw) {
  return (plot) => {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    draw(ctx, (t) => plot.valToPos(t, "x", true), (value) => plot.valToPos(value, "y", true));
    ctx.restore();
  };
}

function drawShades(ctx, x) {
  const { status, first, last, gap_before: gaps } = chart.data;
  for (const shade of ["idle", "flag"]) {
    ctx.beginPath();
    status.forEach((own, i) => {
      const end = gaps[i + 1] === false ? first[i + 1] : last[i];
      if (shadeOf(own) === shade) ctx.rect(x(first[i]), 0, Math.max(x(end) - x(first[i]), 2 * uPlot.pxRatio), ctx.canvas.height);
    });
    ctx.fillStyle = colour(shade);
    ctx.fill();
  }
}

function drawLimits(ctx, x, y) {
  const line = (name, dash, ...points) => {
    Object.assign(ctx, { strokeStyle: colour(name), lineWidth: 1.5 * uPlot.pxRatio });
    ctx.setLineDash(dash.map((each) => each * uPlot.pxRatio));
    ctx.beginPath();
    for (const [t, value] of points) ctx.lineTo(x(t), y(value));
    ctx.stroke();
  };
  for (const limit of current.target.spec ?? []) {
    if (limit !== null) line("poor", [8, 4], ...chart.shown.map((t) => [t, limit]));
  }
  const { t, said } = forecastShown() ?? {};
  if (said && current.target.said[0] !== null) line("line", [2, 3], [current.view.t, current.target.said[0]], [t, said[0]]);
  if (said && widthOf(said) !== null) line("line", [], [t, said[1]], [t, said[2]]);
}

const isUnused = (result) => !["learned", "replaced"].includes(result.outcome);

// One that is off the scale sits on its edge.
function drawResults(plot) {
  const { ctx, scales } = plot;
  ctx.save();
  ctx.setLineDash([]);
  for (const result of chart.data.labels.filter(({ t }) => t >= chart.shown[0] && t <= chart.shown[1])) {
    const level = Math.min(Math.max(levelOf(result.value), scales.y.min), scales.y.max);
    const radius = isUnused(result) ? 4 : chart.data.labels.length > plot.width / 6 ? 1.5 : 3;
    ctx.beginPath();
    ctx.arc(plot.valToPos(result.t, "x", true), plot.valToPos(level, "y", true), radius * uPlot.pxRatio, 0, 2 * Math.PI);
    Object.assign(ctx, { fillStyle: colour("ink"), strokeStyle: colour("poor"), lineWidth: 1.5 * uPlot.pxRatio });
    if (isUnused(result)) ctx.stroke();
    else ctx.fill();
  }
  ctx.restore();
}

function showReadout(plot) {
  const { data } = chart;
  if (!data || !current.target) return;
  const hint = data.t.length ? "Point at the chart to read it. Drag to zoom, and double-click to go back." : "There are no rows in this stretch.";
  const pointing = plot.cursor.left >= 0;
  Object.assign(byId("readout"), { textContent: pointing ? readout(plot, data) : hint, className: pointing ? "" : "quiet" });
}

function readout(plot, data) {
  const [t, reach] = [plot.posToVal(plot.cursor.left, "x"), (8 * (chart.shown[1] - chart.shown[0])) / plot.width];
  const nearest = (distances) => distances.indexOf(Math.min(...distances));
  const away = data.first.map((first, k) => Math.max(first - t, t - data.last[k], 0));
  const i = nearest(away);
  const next = t > data.last[i] ? i + 1 : i;
  let text = "No rows at this time.";
  if (away[i] <= reach || (next > 0 && data.gap_before[next] === false)) {
    const [least, most, lower, upper] = [data.least[i], data.most[i], data.lower[i], data.upper[i]];
    const width = lower === null || upper === null ? null : upper - most + (least - lower);
    const range = (...ends) => [...new Set(ends.map((x) => current.view.classes?.[x] ?? figure(x, width)))].join(" to ");
    const rows = data.rows[i] > 1 ? `, ${data.rows[i].toLocaleString()} rows${data.gap_within[i] ? " with an outage" : ""}` : "";
    const interval = width === null ? "" : `, interval ${range(lower, upper)}`;
    const status = (rows && (data.status[i] === "ok" ? "all " : "at worst ")) + data.status[i];
    text = `${clock.named(data.first[i])}${rows}: estimate ${range(least, most)}${interval}, ${status}.`;
  }
  const result = data.labels[nearest(data.labels.map((each) => Math.abs(each.t - t)))];
  if (!result || Math.abs(result.t - t) > reach) return text;
  return `${text} Lab result of ${clock.shown(result.t)}: ${resultText(result)}.`;
}

function showRange(start, end) {
  if (!(end > start)) throw new Objection("The start must be before the end.");
  if (end - start < Math.abs(end) * 1e-11 || (clock.field !== "text" && end - start > 1e10)) return;
  chart.range = chart.shown = [start, end];
  byId("span").value = "range";
  byId("range").typing = false;
  loadChart();
}

function zoomToSelection(plot) {
  const { left, width } = plot.select;
  plot.setSelect({ width: 0, height: 0 }, false);
  if (width) showRange(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
}

function followRows() {
  if (byId("span").value === "range") byId("span").selectedIndex = 1;
  chart.range = null;
  byId("range").typing = false;
  loadChart();
}

// Each button moves the two ends by so much of the stretch.
for (const [id, moves] of Object.entries({ earlier: [-0.5, -0.5], later: [0.5, 0.5], closer: [0.25, -0.25], further: [-0.5, 0.5] })) {
  on(id, "click", () => showRange(...chart.shown.map((t, k) => t + moves[k] * (chart.shown[1] - chart.shown[0]))));
}
on("span", "change", followRows);
on("range", "focusin", () => (byId("range").typing = true));
onSubmit("range", () => heeding("range-said", () => showRange(...["from", "to"].map((id) => clock.read(byId(id).value.trim())[0]))));
addEventListener("resize", drawChart);
