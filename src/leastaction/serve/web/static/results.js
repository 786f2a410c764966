// The list of lab results, in which any can be found.

const PAGE = 8; // results
const STATES = {
  doubted: "doubted",
  waiting: "waiting",
  missed: "not learned",
  stopped: "plant stopped",
  too_old: "corrected too late",
  retracted: "withdrawn",
  rolled_back: "rolled back",
};
// `ends` has the last time of each list that was turned to. With none, the latest are listed.
const results = { ends: [], next: null, ask: latestOnly() };

const resultText = ({ value, outcome }) => [tidy(value), STATES[outcome]].filter((x) => x != null).join(", ");

function clearResults() {
  results.ends = [];
  byId("until").value = byId("find-said").textContent = "";
  whenChanged(byId("results"), null, (table) => table.replaceChildren());
}

async function loadResults() {
  const asked = subject();
  byId("results-title").textContent = `Lab results for ${subjectText(asked)}`;
  const end = results.ends.length ? { end: results.ends.at(-1) } : {};
  const reply = await results.ask("results", { ...asked, ...end, most: PAGE + 1 });
  if (!reply?.ok) return;
  results.next = reply.body[PAGE]?.t ?? null;
  byId("older").disabled = results.next === null;
  byId("newer").disabled = !results.ends.length;
  whenChanged(byId("results"), reply.body, (table) => {
    const rows = reply.body.slice(0, PAGE).map((each) => [clock.shown(each.t), resultText(each), estimateText(each.said), button("Edit", () => edit({ ...each, ...asked }))]);
    if (rows.length) fillTable(table, [`Sampled (${clock.name})`, "Result", "Estimate", ""], rows);
    else fillTable(table, null, [["There are none."]]);
  });
}

function turnTo(ends) {
  results.ends = ends;
  loadResults();
}

function findResults() {
  const text = byId("until").value.trim();
  turnTo(text ? [clock.around(clock.read(text).at(-1))[1]] : []);
}

on("older", "click", () => turnTo([...results.ends, results.next]));
on("newer", "click", () => turnTo(results.ends.slice(0, -1)));
onSubmit("finding", () => heeding("find-said", findResults));
