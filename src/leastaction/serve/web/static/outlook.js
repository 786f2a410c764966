// Why the estimate has moved, and where it is going.

const CAUSES = 6; // that are listed by name
const REST = 10000; // the least milliseconds until new rows bring new questions, which hold the model
const outlook = { forecast: null, choice: null, state: null, next: 0, askWhy: latestOnly(), askAhead: latestOnly() };

function clearOutlook() {
  outlook.forecast = outlook.choice = null;
  for (const id of ["why", "forecast"]) byId(id).replaceChildren();
}

async function loadOutlook() {
  const { view } = current;
  if (view.t === null) return;
  const [back, ahead] = [lengthsOf([15, 60, 400, 1400]), lengthsOf([5, 15, 60, 240], ...(view.ahead ? [view.ahead] : []))];
  fillSelect(byId("since"), back.map((x) => [`Over ${clock.lengthShown(x)}`, x]), back[1]);
  fillSelect(byId("horizon"), ahead.map((x) => [`${clock.lengthShown(x)} ahead`, x]), view.ahead || ahead[1]);
  const [since, horizon] = ["since", "horizon"].map((id) => Number(byId(id).value));
  const [choice, state] = [[subject(), since, horizon], [view.t, view.health.targets]].map((x) => JSON.stringify(x));
  if (choice === outlook.choice && (state === outlook.state || performance.now() < outlook.next)) return;
  const [began, device] = [performance.now(), view.devices ? { device: view.device } : {}];
  Object.assign(outlook, { choice, state, next: began + REST });
  await Promise.all([loadForecast(view, current.target, device, horizon), view.classes || loadWhy(view, current.target, device, view.t - since)]);
  outlook.next = began + Math.max(REST, 20 * (performance.now() - began));
}

async function loadForecast(view, target, device, horizon) {
  const body = JSON.stringify({ horizon: clock.lengthSent(horizon), ...device });
  const reply = await outlook.askAhead("forecast", {}, { method: "POST", body });
  if (!reply) return (outlook.state = null);
  const prefix = view.targets.length > 1 ? `${target.name}_` : "";
  const said = ["prediction", "lower", "upper"].map((key) => reply.body[prefix + key] ?? null);
  outlook.forecast = said[0] === null ? null : { t: view.t + horizon, said };
  let parts = [element("p", `There is none: ${inLabWords(reply.body.detail ?? view.meanings[reply.body.status])}`, "quiet")];
  if (outlook.forecast) {
    const status = target.untrained && reply.body.status === "ok" ? "untrained" : reply.body.status;
    const doubts = [...(view.old ? ["old"] : []), ...(status === "ok" ? [] : [status])].flatMap((x) => [" ", badge(x)]);
    parts = [
      element("p", [element("span", view.classes ? String(said[0]) : estimateText(said), "value"), " ", element("span", intervalText(said), "quiet"), ...doubts]),
      element("p", `For ${clock.named(view.t + horizon)}, if the inputs stay as they were at ${clock.shown(view.t)}.`, "quiet"),
    ];
  }
  byId("forecast").replaceChildren(...parts);
  drawChart();
}

async function loadWhy(view, target, device, since) {
  const reply = await outlook.askWhy("contributions", { since: clock.sent(since), ...device });
  if (!reply) return (outlook.state = null);
  if (target.said[0] === null) return byId("why").replaceChildren(element("p", "There is no estimate at present.", "quiet"));
  if (!reply.ok) {
    const cause = inLabWords(reply.body.detail.replace(/^cannot say .*?: /, ""));
    return byId("why").replaceChildren(element("p", `That cannot be said for ${clock.named(since)}: ${cause}.`, "quiet"));
  }
  const sum = (parts) => parts.reduce((total, [, part]) => total + part, 0);
  const all = Object.entries(view.targets.length > 1 ? reply.body[target.name] : reply.body);
  all.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const parts = all.slice(0, CAUSES).map(([name, part]) => [name === "labels" ? "New lab results" : name, part]);
  if (all.length > CAUSES) parts.push(["All others", sum(all.slice(CAUSES))]);
  const scale = widthOf(target.said) ?? Math.abs(all[0][1]);
  const signed = (x) => (x > 0 && Number(figure(x, scale)) ? "+" : "") + figure(x, scale);
  const rows = parts.filter(([, part]) => Number(figure(part, scale))).map(([name, part]) => {
    const bar = element("span", "", part > 0 ? "bar rise" : "bar fall");
    bar.style.width = `${50 * Math.min(Math.abs(part / all[0][1]), 1)}%`;
    return [name, signed(part), bar];
  });
  const text = `The estimate moved by ${signed(sum(all))} from ${clock.shown(since)} to ${clock.named(view.t)}.`;
  byId("why").replaceChildren(element("p", text), fillTable(document.createElement("table"), null, rows));
}

on("since", "change", loadOutlook);
on("horizon", "change", loadOutlook);
