// The page: it asks the service what to show, again and again. Users' words only ever become text.

const PERIOD = 2000; // milliseconds between two looks
const PATIENCE = 8000;
const OUTCOMES = {
  learned: "Saved, and learned.",
  doubted: "Saved, but it is so far from the prediction that the model gives it next to no weight. Check it.",
  waiting: "Saved. It waits for the rows of that time, and is learned when they come.",
  missed: "Not learned, as too many results are waiting.",
  replaced: "Saved, in place of the earlier result.",
  retracted: "Retracted. The model goes on as if it had never had it.",
  stopped: "Not learned, as the plant was stopped at that time.",
  too_old: "Saved, but the earlier result is too old to be taken back.",
};

const byId = (id) => document.getElementById(id);
const state = {
  view: null,
  device: new URLSearchParams(location.hash.slice(1)).get("device"),
  heard: null, // when the service last answered
  edited: false, // the form's time is the user's, and no longer follows the last row
  exact: null, // the time of the result that was picked, which the form may show rounded
  terms: {}, // the weight and the window of that result, which its correction keeps
  turn: 0,
  timer: null,
};

function element(name, text, kind) {
  const node = document.createElement(name);
  node.append(text);
  if (kind) node.className = kind;
  return node;
}

function link(text, action) {
  const button = element("button", text, "link");
  button.type = "button";
  button.addEventListener("click", action);
  return button;
}

function fillTable(table, header, rows) {
  const lines = rows.map((cells) => cells.map((cell) => element("td", cell)));
  if (header && rows.length) lines.unshift(header.map((cell) => element("th", cell)));
  table.replaceChildren();
  for (const cells of lines) table.insertRow().append(...cells);
  return table;
}

// A part is built again only when its data change, so that a click or the focus is not lost.
function whenChanged(node, data, build) {
  const text = JSON.stringify(data);
  if (node.shown !== text) build(node);
  node.shown = text;
}

const badge = (word) => element("span", word ?? "no rows", `badge ${word ?? "untrained"}`);
const fillList = (list, texts) => list.replaceChildren(...texts.map((x) => element("li", x)));
const percent = (share) => `${(100 * share).toFixed(0)}%`;

function figure(value, digits = 4) {
  if (value === null) return "–";
  return Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e12 ? value.toFixed(0) : value.toPrecision(digits);
}

const worded = (value) => (value === null ? "–" : (state.view.classes?.[value] ?? figure(value)));

function ago(seconds) {
  const units = [[86400, "days"], [3600, "hours"], [60, "minutes"], [1, "seconds"]];
  const [size, name] = units.find(([each]) => seconds >= 2 * each) ?? [];
  return size ? `${Math.floor(seconds / size)} ${name} ago` : "just now";
}

function timeText(t) {
  const view = state.view;
  if (view.times === "numbers") return String(t);
  return view.times === "clock" ? wall(view, t).split("T")[1] : wall(view, t);
}

const timeShown = (t) => timeText(t).replace("T", " ");

async function ask(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signal = AbortSignal.timeout(PATIENCE);
  const response = await fetch(path, { ...options, headers, signal });
  return { status: response.status, body: await response.json() };
}

async function look() {
  const turn = ++state.turn;
  clearTimeout(state.timer);
  const query = new URLSearchParams({ rows: byId("span").value });
  if (state.device !== null) query.set("device", state.device);
  const reply = await ask(`view?${query}`).catch(() => null);
  if (turn !== state.turn) return;
  if (reply?.status === 401) return askForToken();
  state.timer = setTimeout(look, PERIOD);
  showContact(reply?.status === 200);
  if (reply?.status !== 200) return;
  state.view = reply.body;
  show();
}

function askForToken() {
  showContact(true);
  byId("door-said").textContent = sessionStorage.getItem("token") ? "That token is wrong." : "";
  sessionStorage.removeItem("token");
  byId("main").hidden = byId("verdict").hidden = true;
  byId("door").hidden = false;
}

function showContact(made) {
  if (made) state.heard = new Date();
  const since = state.heard ? ` What you see is from ${state.heard.toLocaleTimeString()}.` : "";
  byId("lost").textContent = made ? "" : `No contact with the service.${since} Trying again.`;
  byId("lost").hidden = made;
  document.body.classList.toggle("lost", !made);
  if (!made) document.title = `${byId("title").textContent}: no contact`;
}

function show() {
  const view = state.view;
  byId("door").hidden = true;
  byId("main").hidden = byId("verdict").hidden = false;
  byId("title").textContent = view.model;
  document.title = `${view.model}: ${view.verdict}`;
  byId("verdict").textContent = view.verdict;
  byId("verdict").className = `badge ${view.verdict}`;
  fillList(byId("concerns"), view.concerns);
  byId("concerns").hidden = !view.concerns.length;
  for (const part of document.querySelectorAll(".shown")) part.hidden = !view.targets;
  byId("fleet").hidden = !view.devices;
  if (!view.targets) return;
  whenChanged(byId("target"), view.targets.map((each) => each.name), (select) => {
    select.replaceChildren(...view.targets.map((each) => new Option(each.name)));
    select.hidden = view.targets.length < 2;
  });
  const target = view.targets[byId("target").selectedIndex];
  showPresent(view, target);
  drawChart(byId("chart"), view, target);
  if (view.devices) showDevices(view);
  showForm(view, target);
  showHealth(view, view.health.targets[target.name]);
  whenChanged(byId("gains"), view.gains, (node) => showGains(node, view.gains));
}

function showPresent(view, target) {
  const { status, reason, last_row: row } = view.health;
  const [value, lower, upper] = [target.prediction, target.lower, target.upper].map((x) => x.at(-1) ?? null);
  byId("subject").textContent = view.devices ? `${target.name} of ${view.device}` : target.name;
  byId("value").textContent = worded(value);
  const bounded = lower !== null && upper !== null;
  byId("interval").textContent = bounded ? `${figure(lower)} to ${figure(upper)}` : "";
  byId("band-key").hidden = Boolean(view.classes);
  byId("status").replaceWith(Object.assign(badge(status), { id: "status" }));
  byId("meaning").textContent = view.meaning;
  byId("reason").textContent = reason ?? "";
  byId("when").textContent = view.t.length ? `Row of ${timeShown(view.t.at(-1))}, received ${ago(row.age)}.` : "";
}

function choose(device) {
  state.device = device;
  history.replaceState(null, "", `#${new URLSearchParams({ device })}`);
}

function showDevices(view) {
  whenChanged(byId("devices"), [view.devices, view.device], (table) => {
    const rows = view.devices.map((each) => {
      const name = link(each.name, () => {
        choose(each.name);
        clearForm();
        look();
      });
      return [name, badge(each.verdict), each.concern];
    });
    fillTable(table, ["Device", "Health", "Why"], rows);
    const place = view.devices.findIndex((each) => each.name === view.device);
    if (place >= 0) table.rows[place + 1].className = "chosen";
  });
  byId("more").textContent = view.more_devices ? `And ${view.more_devices} more that are no worse.` : "";
}

function showHealth(view, own) {
  const { statuses, counts, last_label: label, concerns } = view.health;
  const error = (x) => (x === null ? "–" : view.classes ? percent(x) : figure(x, 3));
  const rows = [
    [`${view.classes ? "Error rate" : "Error (RMSE)"}, last ${own.scored} results`, error(own.model)],
    ["Error of repeating the last result", error(own.last_label)],
    [`Error of the ${view.classes ? "commonest class" : "running mean"}`, error(own.running_mean)],
  ];
  if (own.base !== null) rows.push(["Error of the base, with its bias updated", error(own.base)]);
  if (own.coverage !== null) {
    rows.push(["Bias (prediction less result)", figure(own.bias, 3)]);
    rows.push(["Results inside the 90% interval", percent(own.coverage)]);
  }
  rows.push(["Last result received", label.age === null ? "never" : ago(label.age)]);
  rows.push(["Results learned", counts.labels.toLocaleString()]);
  if (counts.waiting) rows.push(["Results waiting", counts.waiting.toLocaleString()]);
  for (const [name, count] of Object.entries(statuses)) {
    if (count) rows.push([`Rows that were ${name}`, count.toLocaleString()]);
  }
  fillTable(byId("health"), null, rows);
  fillList(byId("own-concerns"), view.devices ? concerns : []);
}

function showGains(node, gains) {
  node.replaceChildren();
  for (const { title, header, rows, notes } of gains) {
    if (gains.length > 1) node.append(element("h3", title));
    node.append(element("div", fillTable(document.createElement("table"), header, rows), "scroll"));
    node.append(...notes.map((note) => element("p", note, "quiet")));
  }
  const note = gains.length
    ? "A gain is the lasting change of the target for a lasting rise of 1 in the input. It is an association in the data, and not proof of cause."
    : "There are none to show. They need lab results that differ, and the default model or the Green law.";
  node.append(element("p", note, "quiet"));
}

function showForm(view, target) {
  const time = byId("time");
  if (view.times === "dates" && time.type !== "datetime-local") Object.assign(time, { type: "datetime-local", step: 1 });
  byId("time-title").textContent = view.zoned ? "Sample time, in your time zone" : "Sample time";
  if (!state.edited && view.t.length) {
    time.value = timeText(view.t.at(-1));
    state.exact = view.health.last_row.time;
  }
  byId("classes").replaceChildren(...(view.classes ?? []).map((name) => new Option(name)));
  whenChanged(byId("results"), [target.waiting, target.latest, view.classes], (table) => {
    const line = (each, value, said) => {
      const short = view.classes ? value : String(Number(each.value.toPrecision(7)));
      return [timeShown(each.t), short, said, link("Edit", () => pick(each, value))];
    };
    const rows = [
      ...target.waiting.map((each) => line(each, String(each.value), "waiting")),
      ...target.latest.map((each) => line(each, view.classes?.[each.value] ?? String(each.value), worded(each.said))),
    ];
    fillTable(table, ["Sample time", "Result", "Predicted", ""], rows);
  });
}

// Once the user has begun, neither the time nor the device may move under their hands.
function hold() {
  state.edited = true;
  if (state.view.devices) choose(state.view.device);
}

function pick(result, value) {
  hold();
  state.exact = result.time;
  state.terms = result.terms;
  byId("time").value = timeText(result.t);
  byId("result").value = value;
  byId("result").focus();
}

function clearForm() {
  state.edited = false;
  state.terms = {};
  byId("result").value = byId("said").textContent = "";
}

// A number that has one meaning only: 1,500 could have two.
function numberIn(text, what) {
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) {
    throw new RangeError(`Write the ${what} as a number, with a point for decimals.`);
  }
  return Number(text);
}

function sampleTime() {
  const [view, text] = [state.view, byId("time").value.trim()];
  if (!text) throw new RangeError("Give the sample's time.");
  if (view.times === "clock") return text;
  if (state.exact !== null) return state.exact;
  if (view.times === "numbers") return numberIn(text, "time");
  return view.zoned ? new Date(text).toISOString() : text;
}

function saving() {
  const [view, text] = [state.view, byId("result").value.trim()];
  if (!text) throw new RangeError("Give the result.");
  const unknown = view.classes && !view.classes.map(String).includes(text);
  if (unknown && !confirm(`The model has no class "${text}". Add it for good?`)) return null;
  const label = [
    [view.keys.time, sampleTime()],
    [view.targets[byId("target").selectedIndex].name, view.classes ? text : numberIn(text, "result")],
    ...view.keys.device.map((key) => [key, view.device]),
    ...Object.entries(state.terms),
  ];
  return ["labels", { method: "POST", body: JSON.stringify([Object.fromEntries(label)]) }];
}

function retracting() {
  const view = state.view;
  const query = new URLSearchParams([["time", sampleTime()], ...view.keys.device.map((key) => [key, view.device])]);
  const what = view.targets.length > 1 ? "all the results" : "the result";
  if (!confirm(`Retract ${what} of ${byId("time").value.replace("T", " ")}?`)) return null;
  return [`labels?${query}`, { method: "DELETE" }];
}

async function send(request) {
  let [text, done] = ["", false];
  try {
    const parts = request();
    if (!parts) return;
    const { status, body } = await ask(...parts);
    done = status === 200;
    text = done ? OUTCOMES[body[0].outcome] : `Not taken: ${body.detail.replace(/^row 0: /, "")}.`;
  } catch (error) {
    text = error instanceof RangeError ? error.message : "The service did not answer. It is safe to try again.";
  }
  if (done) clearForm();
  Object.assign(byId("said"), { textContent: text, className: done ? "" : "bad" });
  look();
}

byId("door").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header holds bytes, and the service compares them as UTF-8.
  const bytes = new TextEncoder().encode(byId("token").value.trim());
  sessionStorage.setItem("token", String.fromCharCode(...bytes));
  byId("token").value = "";
  look();
});
byId("lab").addEventListener("submit", (event) => {
  event.preventDefault();
  send(saving);
});
byId("lab").addEventListener("focusin", hold);
byId("result").addEventListener("input", hold);
byId("time").addEventListener("input", () => {
  hold();
  state.exact = null;
  state.terms = {};
});
byId("retract").addEventListener("click", () => send(retracting));
byId("span").addEventListener("change", look);
byId("target").addEventListener("change", () => {
  clearForm();
  show();
});
addEventListener("resize", () => state.view && !byId("main").hidden && show());
look();
