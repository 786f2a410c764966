// The present: each target's value and status, the health, and the gains.

// Green is only for a fresh value of a model that has been tested and is doing well.
function statusOf(view, target) {
  const { status, reason, targets } = view.health;
  if (status === null) return [[badge("no rows", "untrained")], "No row has come yet."];
  const word = status === "ok" && target.untrained ? "untrained" : status;
  const meaning = `${inLabWords(view.meanings[word]).slice(0, -1)}${reason && !["untrained", "stale"].includes(word) ? ` (${reason})` : ""}.`;
  if (view.old || view.lost) {
    const text = "This is not the present value.";
    return word === "ok" ? [[badge("old")], text] : [[badge("old"), " ", badge(word)], `${text} ${meaning}`];
  }
  const poor = word === "ok" && targets[target.name].worse_than.length;
  return poor ? [[badge("poor")], "Of late, a simple guess has done better."] : [[badge(word)], meaning];
}

function specText({ spec, p_off_spec: chance }) {
  if (!spec) return "";
  const [low, high] = spec.map(tidy);
  const limits = low === null ? `at most ${high}` : high === null ? `at least ${low}` : `${low} to ${high}`;
  const share = chance < 0.01 ? "under 1%" : chance > 0.99 ? "over 99%" : percent(chance);
  return `Specification: ${limits}.${chance === null ? "" : ` Chance of being outside it: ${share}.`}`;
}

function showPresent(view) {
  whenChanged(byId("targets"), [view.device, address(), view.targets.map((x) => x.name)], (node) => {
    node.replaceChildren(...view.targets.map(tileOf));
  });
  view.targets.forEach((target, k) => {
    const [badges, meaning] = statusOf(view, target);
    const value = element("span", estimateText(target.said), view.old ? "value quiet" : "value");
    byId("targets").children[k].lastChild.replaceChildren(
      element("p", [value, " ", element("span", intervalText(target.said), "interval quiet")]),
      element("p", [...badges, " ", meaning]),
      element("p", specText(target), target.p_off_spec >= 0.5 ? "bad" : ""),
    );
  });
  const { age } = view.health.last_row;
  const received = age === null || view.lost ? "" : `, received ${ago(age)}`;
  byId("when").textContent = view.t === null ? "" : `Row of ${clock.named(view.t)}${received}.`;
}

function tileOf({ name: target }, _, all) {
  const name = subjectText({ device: current.view.device, target });
  const title = all.length > 1 ? link(name, { target }) : name;
  return element("div", [element("h2", title), element("div", [])], target === address().target ? "tile chosen" : "tile");
}

function showHealth(view) {
  const { statuses, counts, last_label: label, concerns, targets } = view.health;
  const own = targets[current.target.name];
  const error = (x) => (x === null ? "–" : view.classes ? percent(x) : figure(x, own.model / 10));
  const rows = [
    [`${view.classes ? "Error rate" : "Error (RMSE)"}, last ${own.scored} results`, error(own.model)],
    ["Error of repeating the last result", error(own.last_label)],
    [`Error of the ${view.classes ? "commonest class" : "running mean"}`, error(own.running_mean)],
  ];
  if (own.base !== null) rows.push(["Error of the base, with its bias updated", error(own.base)]);
  if (own.coverage !== null) {
    rows.push(["Bias (estimate less result)", error(own.bias)]);
    rows.push(["Results inside the 90% interval", percent(own.coverage)]);
  }
  rows.push(["Last result received", label.age === null ? "never" : ago(label.age)]);
  rows.push(["Results learned", counts.labels.toLocaleString()]);
  if (counts.waiting) rows.push(["Results waiting", counts.waiting.toLocaleString()]);
  for (const [name, count] of Object.entries(statuses)) {
    if (count) rows.push([`Rows that were ${name}`, count.toLocaleString()]);
  }
  fillTable(byId("health"), null, rows);
  fillList(byId("own-concerns"), view.devices ? concerns.map(inLabWords) : []);
}

function showGains(view) {
  const gains = view.targets.length > 1 && view.gains.length ? [view.gains[view.targets.indexOf(current.target)]] : view.gains;
  whenChanged(byId("gains"), gains, (node) => {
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
  });
}
