// The page: it asks the service again and again about the subject in its address.

const PERIOD = 2000; // milliseconds between two looks
const contact = { heard: null, turn: 0, timer: null };

async function look() {
  const [turn, { device }] = [++contact.turn, address()];
  clearTimeout(contact.timer);
  const reply = await ask("view", device === undefined ? {} : { device }).catch(() => null);
  if (turn !== contact.turn || device !== address().device) return;
  if (reply?.status === 401) return askForToken();
  try {
    if (reply?.ok) show(reply.body);
    showContact(Boolean(reply?.ok));
    if (reply?.ok && current.target) await Promise.all([loadChart(), loadResults(), loadOutlook()]);
  } finally {
    if (turn === contact.turn) contact.timer = setTimeout(look, PERIOD);
  }
}

function askForToken() {
  showContact(true);
  byId("door-said").textContent = sessionStorage.getItem("token") ? "That token is wrong." : "";
  sessionStorage.removeItem("token");
  byId("main").hidden = byId("verdict").hidden = true;
  byId("door").hidden = false;
}

function showContact(made) {
  if (made) contact.heard = new Date();
  const since = contact.heard ? ` What you see is from ${contact.heard.toLocaleTimeString([], { timeZoneName: "short" })}.` : "";
  byId("lost").textContent = made ? "" : `No contact with the service.${since} Trying again.`;
  byId("lost").hidden = made;
  document.body.classList.toggle("lost", !made);
  if (made) return;
  document.title = `${byId("title").textContent}: no contact`;
  if (current.view?.targets) showPresent({ ...current.view, lost: true });
}

function show(view) {
  current.view = view;
  byId("door").hidden = true;
  byId("main").hidden = byId("verdict").hidden = false;
  byId("title").textContent = view.sensor || view.model;
  byId("others").hidden = !view.sensor;
  document.title = `${byId("title").textContent}: ${view.verdict}`;
  const faded = view.old && !view.devices && view.verdict === "good";
  byId("verdict").replaceChildren("Health ", badge(view.verdict, faded ? "untrained" : view.verdict));
  fillList(byId("concerns"), view.concerns.map(inLabWords));
  byId("concerns").hidden = !view.concerns.length;
  if (view.targets) {
    // From now on, neither a reload nor a change in the order of the devices opens another.
    const opened = { ...(view.devices ? { device: view.device } : {}), target: view.targets[0].name, ...address() };
    if (addressWith(opened) !== location.hash) history.replaceState(null, "", addressWith(opened));
  }
  fleet.devices = view.devices ?? [];
  byId("fleet").hidden = !view.devices;
  showFleet();
  const { device, target } = address();
  current.target = view.targets?.find((each) => each.name === target) ?? null;
  const absent = view.targets ? `There is no target "${target}". Choose one below.` : `There is no device "${device}".`;
  Object.assign(byId("absent"), { textContent: absent, hidden: view.targets ? Boolean(current.target) : device === undefined });
  showParts();
}

function showParts() {
  const { view, target } = current;
  const parts = { shown: view?.targets, "of-target": target, "of-numbers": target && !view.classes };
  for (const [kind, shown] of Object.entries(parts)) {
    for (const part of document.getElementsByClassName(kind)) part.hidden = !shown;
  }
  if (!view?.targets) return;
  setClock(view);
  showPresent(view);
  if (!target) return;
  byId("subject").textContent = subjectText(subject());
  showForm(view);
  showHealth(view);
  showGains(view);
}

// Nothing of the subject that was open stays on the page while the next one loads.
function follow() {
  clearChart();
  clearOutlook();
  clearResults();
  if (current.view?.targets && current.view.device === (address().device ?? "")) show(current.view);
  else {
    current.view = current.target = null;
    showParts();
  }
  look();
}

onSubmit("door", () => {
  // A header holds bytes, and the service compares them as UTF-8.
  const bytes = new TextEncoder().encode(byId("token").value.trim());
  sessionStorage.setItem("token", String.fromCharCode(...bytes));
  byId("token").value = "";
  look();
});
addEventListener("hashchange", follow);
look();
