// The chemist's form. Only the user changes what it holds, and a reload keeps that.
// A place is a subject with a sample's time `t`.

const DRAFT = `draft ${location.pathname}`;
const OUTCOMES = {
  learned: "The model has learned it.",
  replaced: "The model goes on as if it had always had this value.",
  doubted: "It is so far from the estimate that the model gives it next to no weight. Please check it.",
  waiting: "It is not learned yet, as there are no plant readings for that time. It waits for them.",
  missed: "It is not learned, as too many results are waiting for plant readings.",
  stopped: "It is not learned, as the plant was stopped at that time.",
  too_old: "The earlier value is too old to be taken back, so its effect on the model stays.",
};
// `editing` is the result that is open, and `typedFor` the subject for which the value was typed.
const draft = { time: "", result: "", editing: null, typedFor: null, ...JSON.parse(sessionStorage.getItem(DRAFT)) };

class Cancelled extends Error {}

const placeText = (place) => `${subjectText(place)}, sampled at ${clock.named(place.t)}`;
const samePlace = (a, b) => sameSubject(a, b) && a.t === b.t;

function keep(changes) {
  Object.assign(draft, changes);
  sessionStorage.setItem(DRAFT, JSON.stringify(draft));
  for (const id of ["time", "result"]) {
    if (id in changes && byId(id).value !== draft[id]) byId(id).value = draft[id];
  }
  if (current.target) showForm(current.view);
}

function showForm(view) {
  const { editing } = draft;
  whenChanged(byId("lab"), clock.field, () => ["time", "result"].forEach((id) => (byId(id).value = draft[id])));
  whenChanged(byId("fields"), [subject(), editing, clock.name, view.classes], () => {
    fillSelect(byId("target"), view.targets.map(({ name }) => [name, name]));
    byId("target").value = current.target.name;
    byId("target-field").hidden = view.targets.length < 2;
    byId("form-title").textContent = editing ? `Edit the result for ${placeText(editing)}` : `Enter a result for ${subjectText(subject())}`;
    byId("time-title").textContent = `Sample time (${clock.name})`;
    byId("save").textContent = `Save for ${subjectText(subject())}`;
    byId("withdraw").hidden = !editing || editing.value === null;
    byId("discard").hidden = !editing;
    byId("classes").replaceChildren(...(view.classes ?? []).map((name) => new Option(name)));
    fillList(byId("edits"), (editing?.edits ?? []).map(editText));
  });
}

function editText({ value, when, user, rolled_back: undone }) {
  if (when === null) return `${tidy(value)} came with the model.`;
  const what = value === null ? "Withdrawn" : `${tidy(value)} was entered`;
  const own = clock.since < Infinity ? clock : new DateClock({ since: -Infinity, lead: 0 });
  return `${what}${user ? ` by ${user}` : ""} at ${own.named(Date.parse(when) / 1000 + own.lead)}${undone ? ", and rolled back" : ""}.`;
}

function say(text, kind = "") {
  Object.assign(byId("said"), { textContent: text, className: kind });
}

// The field has no seconds unless the rows need them, and the result keeps its own all the same.
function edit(result) {
  if (byId("fields").disabled) return;
  const time = typedRoundly(result.t);
  keep({ editing: { ...result, typed: time }, typedFor: subject(), time, result: String(result.value ?? "") });
  say("");
  byId("result").focus();
}

// Gives the number of the choice. Cancel has the focus, so that a second Enter agrees to nothing.
async function choose(question, ...choices) {
  const buttons = [...choices, "Cancel"].map((text, k) => Object.assign(element("button", text, "plain"), { value: k }));
  buttons.at(-1).autofocus = true;
  byId("asked").textContent = question;
  byId("choices").replaceChildren(...buttons);
  byId("question").returnValue = choices.length;
  byId("question").showModal();
  await new Promise((resolve) => byId("question").addEventListener("close", resolve, { once: true }));
  if (byId("question").returnValue >= choices.length) throw new Cancelled();
  return Number(byId("question").returnValue);
}

async function granted(...request) {
  const { ok, status, body } = await ask(...request);
  if (ok) return body;
  if (status === 507) throw new Objection("The service's disk is full. Try again later.");
  const cause = inLabWords(String(body.detail).replace(/^row 0: /, "").split("; ")[0]);
  throw new Objection(`The service says: ${cause.replace(/'\d{4}-\d\d-\d\dT[\d:.]+Z?'/, "that time")}.`);
}

const lookUp = ({ device, target, t }) => granted("sample", { device, target, t });

// The keys that name a sample and its user, as the service wants them.
function naming({ keys }, place) {
  const user = byId("user").value.trim();
  return [[keys.time, clock.sent(place.t)], ...keys.device.map((key) => [key, place.device]), ...(user ? [[keys.user, user]] : [])];
}

// `terms` are a weight and a window, either of which may be left out.
async function file(view, place, value, terms) {
  const label = Object.fromEntries([...naming(view, place), [place.target, value]]);
  if (terms?.weight !== undefined) label[view.keys.weight] = terms.weight;
  if (terms?.window !== undefined) label[view.keys.window] = clock.lengthSent(terms.window);
  return (await granted("labels", {}, { method: "POST", body: JSON.stringify([label]) }))[0].outcome;
}

// The model does not hold a result that it never learned, so only a weight of 0 withdraws that.
function takeBack(view, result, { held }) {
  if (!held) return file(view, result, result.value, { weight: 0 });
  return granted("labels", [...naming(view, result), [view.keys.target, result.target]], { method: "DELETE" });
}

async function changeable(result) {
  const sample = await lookUp(result);
  if (sample.settled || sample.beyond) throw new Objection(`The result for ${placeText(result)}, is too old to be moved or withdrawn.`);
  return sample;
}

async function typedTime(view, editing) {
  const text = byId("time").value.trim();
  if (!text) throw new Objection(`Give the sample's ${clock.field === "text" ? "time" : "date and time"}.`);
  if (editing && clock.read(text)[0] === clock.read(editing.typed)[0]) return editing.t;
  const times = clock.read(text);
  const twice = `The clocks went back, so ${text.replace("T", " ")} came twice. When was the sample taken?`;
  const t = times[times.length > 1 ? await choose(twice, "Before they went back", "After they went back") : 0];
  // The rows' own clock may be ahead of the service's. Only dates have a `now`.
  const now = Math.max(view.clock.now, (view.t ?? -Infinity) + view.health.last_row.age);
  if (t > now + MINUTE) throw new Objection(`${clock.shown(t)} is in the future. It is now ${clock.named(Math.floor(now / MINUTE) * MINUTE)}.`);
  return t;
}

// Any other result of that minute, which this one is to replace.
async function rivalOf(place, value, editing) {
  const [start, end] = clock.around(place.t);
  const found = await granted("results", { device: place.device, target: place.target, start, end, most: 200 });
  const near = found.filter((x) => x.value !== null).sort((a, b) => Math.abs(a.t - place.t) - Math.abs(b.t - place.t));
  const rival = near.map((x) => ({ ...place, ...x })).find((x) => x.t === place.t || !editing || !samePlace(x, editing));
  const own = editing && samePlace(place, editing);
  if (!rival || (own && rival.t !== place.t)) return null;
  if (rival.t === place.t && [value, ...(own ? [editing.value] : [])].map(String).includes(String(rival.value))) return rival;
  const user = rival.edits.at(-1).user;
  const question = `There is already a result of ${tidy(rival.value)}${user ? ` from ${user}` : ""} for ${placeText(rival)}. Replace it with ${value}?`;
  return (await choose(question, "Replace it", ...(rival.t === place.t ? [] : ["Keep both"]))) ? null : rival;
}

async function checkValue(view, target, place, value, sample) {
  if (sample.beyond && !sample.has_row && !sample.held) throw new Objection(`The model has no plant readings as early as ${clock.named(place.t)}.`);
  if (!sample.has_row && !sample.held) {
    const last = view.t === null ? "" : ` The latest are of ${clock.shown(view.t)}.`;
    await choose(`There are no plant readings for ${clock.named(place.t)}.${last} Is that the sample's time?`, "Yes, save it");
  }
  if (view.classes) return view.classes.includes(value) || choose(`The model has no class "${value}". Add it for good?`, "Add it");
  const [said, when] = widthOf(sample.said) === null ? [target.said, "the latest"] : [sample.said, "that time's"];
  if (widthOf(said) !== null && Math.max(said[1] - value, value - said[2]) > widthOf(said)) {
    await choose(`${value} is far from ${when} estimate of ${subjectText(place)}, which is ${saidText(said)}. Is it right?`, "Yes, save it");
  }
}

async function save() {
  const [{ view, target }, { editing, typedFor }, text] = [current, draft, byId("result").value.trim()];
  let place = { ...subject(), t: await typedTime(view, editing) };
  if (!text) throw new Objection("Give the result.");
  const value = view.classes ? text : numberIn(text, "result");
  let moved = null;
  if (editing && editing.value !== null && !samePlace(place, editing)) {
    const question = `Move the result for ${placeText(editing)}, to ${placeText(place)}?`;
    moved = (await choose(question, "Move it", "Keep both")) ? null : await changeable(editing);
  } else if (typedFor && !sameSubject(typedFor, place)) {
    await choose(`You typed ${value} while ${subjectText(typedFor)} was open. Save it for ${subjectText(place)}?`, "Yes, save it");
  }
  const rival = await rivalOf(place, value, editing);
  place = rival ?? place;
  const sample = await lookUp(place);
  if (!rival && sample.held) {
    // The model holds results from before the history began.
    await choose(`There is already a result of ${tidy(sample.held.value)} for ${placeText(place)}. Replace it with ${value}?`, "Replace it");
  }
  await checkValue(view, target, place, value, sample);
  const outcome = await file(view, place, value, moved?.held ?? sample.held);
  const instead = rival && String(rival.value) !== String(value) ? ` in place of ${tidy(rival.value)}` : "";
  const told = [`Saved ${value}${instead} for ${placeText(place)}.`, OUTCOMES[outcome]];
  let well = !isUnused({ outcome });
  if (moved) {
    const gone = outcome !== "missed" && (await takeBack(view, editing, moved).catch(() => null));
    told.push(`The result for ${placeText(editing)}, ${gone ? "is withdrawn" : "may still stand, so please withdraw it"}.`);
    well &&= gone;
  }
  return [told.join(" "), well ? "" : "doubtful"];
}

async function withdraw() {
  const [{ view }, { editing }] = [current, draft];
  const sample = await changeable(editing);
  const what = `the result of ${tidy(editing.value)} for ${placeText(editing)}`;
  await choose(`Withdraw ${what}?`, "Withdraw it");
  await takeBack(view, editing, sample);
  return [`Withdrew ${what}. The model goes on as if it had never had it.`];
}

// The form is locked meanwhile. The time stays afterwards, for the sample's other results.
async function carryOut(action) {
  if (byId("fields").disabled || !current.target) return;
  byId("fields").disabled = true;
  say("Working…", "quiet");
  try {
    say(...(await action()));
    keep({ result: "", editing: null, typedFor: null });
  } catch (error) {
    if (error instanceof Cancelled) say("Nothing was changed.");
    else if (error instanceof Objection) say(`Nothing was changed. ${error.message}`, "bad");
    else say("The service did not answer, so this may not have been done. It is safe to try again.", "bad");
  }
  byId("fields").disabled = false;
  byId("result").focus({ preventScroll: true });
  look();
}

byId("user").value = localStorage.getItem("user") ?? "";
on("user", "input", () => localStorage.setItem("user", byId("user").value));
on("time", "input", () => keep({ time: byId("time").value }));
on("result", "input", () => keep({ result: byId("result").value, typedFor: byId("result").value ? (draft.typedFor ?? subject()) : null }));
on("latest-row", "click", () => current.view.t !== null && keep({ time: typedRoundly(current.view.t) }));
on("target", "change", () => {
  const target = byId("target").value;
  history.pushState(null, "", addressWith({ target }));
  follow();
  keep({ typedFor: draft.typedFor && { ...draft.typedFor, target } });
});
on("withdraw", "click", () => carryOut(withdraw));
on("discard", "click", () => keep({ time: "", result: "", editing: null, typedFor: null }));
onSubmit("lab", () => carryOut(save));
