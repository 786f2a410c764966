// What every part uses: elements, numbers, the address and requests. Users' words stay text.

const PATIENCE = 15000; // milliseconds for a reply

const byId = (id) => document.getElementById(id);
const on = (id, type, action) => byId(id).addEventListener(type, action);

// The service's latest word on the device that is open, and the target that is open in it.
const current = { view: null, target: null };

// A fault that is told to the user as it stands.
class Objection extends Error {}

function element(name, content, kind) {
  const node = document.createElement(name);
  node.append(...[content].flat());
  if (kind) node.className = kind;
  return node;
}

function button(content, action, kind = "link") {
  return Object.assign(element("button", content, kind), { type: "button", onclick: action });
}

const badge = (word, kind = word) => element("span", word, `badge ${kind}`);
const fillList = (list, texts) => list.replaceChildren(...texts.map((x) => element("li", x)));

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

// Options are [text, value]. The user's choice stays if it is still among them.
function fillSelect(select, options, usual) {
  whenChanged(select, options, () => {
    const chosen = select.value;
    select.replaceChildren(...options.map((each) => new Option(...each)));
    select.value = options.some(([, value]) => String(value) === chosen) ? chosen : usual;
  });
}

function onSubmit(id, action) {
  on(id, "submit", (event) => {
    event.preventDefault();
    action();
  });
}

// Runs an action, and puts any objection to it in this element.
function heeding(id, action) {
  byId(id).textContent = "";
  try {
    action();
  } catch (error) {
    if (!(error instanceof Objection)) throw error;
    byId(id).textContent = error.message;
  }
}

const percent = (share) => `${(100 * share).toFixed(0)}%`;
const tidy = (value) => (typeof value === "number" ? String(Number(value.toPrecision(15))) : value);

// With the decimals that give `scale` two digits.
function figure(value, scale) {
  if (value === null) return "–";
  const decimals = 1 - Math.floor(Math.log10(scale || Math.abs(value) / 100 || 1));
  if (decimals <= 9 && Math.abs(value) < 1e12) return value.toFixed(Math.max(decimals, 0)).replace(/^-(?=[0.]*$)/, "");
  const digits = decimals + Math.floor(Math.log10(Math.abs(value)));
  return value.toExponential(Math.min(Math.max(digits, 0), 16));
}

// What was `said` is a prediction and its interval's ends, any of which may be null.
const widthOf = ([, lower, upper]) => (lower === null || upper === null ? null : upper - lower);
const estimateText = (said) => current.view.classes?.[said[0]] ?? figure(said[0], widthOf(said));
const intervalText = (said) => (widthOf(said) === null ? "" : said.slice(1).map((x) => figure(x, widthOf(said))).join(" to "));
const saidText = (said) => estimateText(said) + (widthOf(said) === null ? "" : ` (${intervalText(said)})`);

// A number that has one meaning only: 1,500 could have two.
function numberIn(text, what) {
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) {
    throw new Objection(`Write the ${what} as a number, with a point for decimals.`);
  }
  return Number(text);
}

// The service says "label" for a result. That word is left alone if it may be a name.
function inLabWords(text) {
  const names = [...(current.view?.targets ?? []).map((x) => x.name), ...(current.view?.devices ?? []).map((x) => x[0])];
  return names.some((x) => x.includes("label")) ? text : text.replace(/\blabel(s?)\b/g, "result$1");
}

// A subject is a device and a target. A lone model's device has the empty name.
const subject = () => ({ device: current.view.device, target: current.target.name });
const subjectText = ({ device, target }) => [target, device, current.view?.sensor].filter(Boolean).join(" of ");
const sameSubject = (a, b) => a.device === b.device && a.target === b.target;

// The address alone says which subject is open.
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressWith = (changes) => `#${new URLSearchParams({ ...address(), ...changes })}`;
const link = (text, changes) => Object.assign(element("a", text), { href: addressWith(changes) });

async function ask(path, query = {}, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const signal = AbortSignal.timeout(PATIENCE);
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { ...options, headers, signal });
  return { ok: response.ok, status: response.status, body: await response.json() };
}

// Makes an `ask` that gives null if there is no reply, or if the reply is no longer wanted, as
// another subject is open or a later request has been made.
function latestOnly() {
  let turns = 0;
  return async (...request) => {
    const [turn, asked] = [++turns, location.hash];
    const reply = await ask(...request).catch(() => null);
    return turn === turns && asked === location.hash && current.target ? reply : null;
  };
}
