// The chart: a target's predictions with their band, the lab's results, and the flagged rows.
"use strict";

function shape(parent, name, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  if (text !== undefined) node.textContent = text;
  parent.append(node);
  return node;
}

// The runs of consecutive places at which something holds.
function runs(count, holds) {
  const found = [];
  for (let i = 0; i < count; i++) {
    if (!holds(i)) continue;
    if (found.at(-1)?.at(-1) === i - 1) found.at(-1).push(i);
    else found.push([i]);
  }
  return found;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiples(low, high, step, shift = 0) {
  const first = Math.ceil((low + shift) / step);
  const count = Math.min(Math.floor((high + shift) / step) - first + 1, 50);
  return Array.from({ length: count }, (_, i) => (first + i) * step - shift);
}

const tidy = (value) => String(Number(value.toPrecision(12)));

// A time as the clock on the wall has it: the viewer's if the dates have a zone.
function wall(view, t) {
  const shift = view.zoned ? new Date(t * 1000).getTimezoneOffset() * 60 : 0;
  return new Date(Math.round((t - shift) * 1000)).toISOString().slice(0, -5);
}

function timeTicks(view, low, high, count) {
  const least = (high - low) / count;
  if (view.times === "numbers") return multiples(low, high, roundStep(least)).map((t) => [t, tidy(t)]);
  const steps = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10800, 21600, 43200];
  const step = steps.find((each) => each >= least) ?? 86400 * Math.ceil(least / 86400);
  const shift = view.zoned ? -new Date(high * 1000).getTimezoneOffset() * 60 : 0;
  return multiples(low, high, step, shift).map((t) => {
    const [day, time] = wall(view, t).split("T");
    const whole = view.times === "dates" && (step >= 86400 || time === "00:00:00");
    return [t, whole ? day : time.slice(0, step < 60 ? 8 : 5)];
  });
}

function valueRange(view, target, labels) {
  if (view.classes) return [-0.5, Math.max(view.classes.length, 1) - 0.5];
  // A new model's first predictions have no band, and are 0 whatever the target's size.
  const banded = target.prediction.filter((_, i) => target.lower[i] !== null);
  const core = [...(banded.length ? banded : target.prediction), ...labels.map((each) => each[1])].filter((x) => x !== null);
  if (!core.length) return [0, 1];
  const [least, most] = [Math.min(...core), Math.max(...core)];
  const size = most - least || Math.abs(most) || 1;
  // A band that is far wider than the predictions, as a new model's is, runs off the chart.
  const ends = [...target.lower, ...target.upper].filter((x) => x !== null);
  const low = Math.max(Math.min(least, ...ends), least - size / 2);
  const high = Math.min(Math.max(most, ...ends), most + size / 2);
  return [low - size / 20, high + size / 20];
}

function drawChart(svg, view, target) {
  svg.replaceChildren();
  const t = view.t;
  if (!t.length) return;
  const labels = target.labels.filter(([time]) => time >= t[0]);
  const [first, last] = [t[0], Math.max(t.at(-1), labels.at(-1)?.[0] ?? t[0])];
  const end = last > first ? last : first + 1;
  const [low, high] = valueRange(view, target, labels);
  const levels = view.classes
    ? view.classes.map((name, i) => [i, String(name).slice(0, 14)])
    : multiples(low, high, roundStep((high - low) / 6)).map((value) => [value, tidy(value)]);
  const left = 12 + 7.5 * Math.max(1, ...levels.map(([, text]) => text.length));
  const { width, height } = svg.getBoundingClientRect();
  const [right, top, bottom] = [width - 8, 8, height - 24];
  const x = (time) => left + ((right - left) * (time - first)) / (end - first);
  const y = (value) => Math.min(Math.max(bottom - ((bottom - top) * (value - low)) / (high - low), top), bottom);
  const points = (run, values) => run.map((i) => `${x(t[i]).toFixed(1)},${y(values[i]).toFixed(1)}`);

  for (const run of runs(t.length, (i) => view.flagged[i])) {
    const [from, to] = [x(t[run[0]]), x(t[Math.min(run.at(-1) + 1, t.length - 1)])];
    shape(svg, "rect", { class: "flag", x: from, y: top, width: Math.max(to - from, 2), height: bottom - top });
  }
  for (const [value, text] of levels) {
    shape(svg, "line", { class: "rule", x1: left, x2: right, y1: y(value), y2: y(value) });
    shape(svg, "text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, text);
  }
  for (const [time, text] of timeTicks(view, first, end, Math.max((right - left) / 95, 2))) {
    shape(svg, "line", { class: "rule", x1: x(time), x2: x(time), y1: top, y2: bottom + 4 });
    const fits = x(time) > 4 * text.length && x(time) < width - 4 * text.length;
    if (fits) shape(svg, "text", { x: x(time), y: height - 6, "text-anchor": "middle" }, text);
  }
  for (const run of runs(t.length, (i) => target.lower[i] !== null && target.upper[i] !== null)) {
    const outline = [...points(run, target.upper), ...points(run, target.lower).reverse()];
    shape(svg, "polygon", { class: "band", points: outline.join(" ") });
  }
  for (const run of runs(t.length, (i) => target.prediction[i] !== null)) {
    shape(svg, "polyline", { class: "line", points: points(run, target.prediction).join(" ") });
  }
  for (const [time, value] of labels) {
    shape(svg, "circle", { class: "dot", cx: x(time), cy: y(value), r: width < 600 ? 2.8 : 3.6 });
  }
}
