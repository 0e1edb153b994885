// The list of trials, with its filters and its search.

const urgency = (trial) => VERDICTS.indexOf(trial.verdict) + (trial.arm === "with" ? 0 : VERDICTS.length);
const ranked = trials.toSorted((one, other) => urgency(one) - urgency(other));

const trialList = make("div");
const trialListEnd = make("div.row");
const trialCount = Object.assign(make("span.soft.push"), { role: "status" });
const search = labelled(Object.assign(make("input.control"), { type: "search", placeholder: "Search (press /)" }), "Search trials");
const cellFilter = Object.assign(button("control.waiting", () => { goTo({ cell: "", arm: "" }); search.focus(); }), { ariaPressed: true });
const verdictFilters = [...groupBy(trials, (trial) => trial.verdict)]
  .sort(([one], [other]) => VERDICTS.indexOf(one) - VERDICTS.indexOf(other))
  .map(([verdict, group]) => Object.assign(
    button(`control.${verdict}`, () => goTo({ verdict: place.verdict === verdict ? "" : verdict }), `${verdict} ${number(group.length)}`),
    { value: verdict },
  ));
const menuFilters = [["cause", "Cause"], ["arm", "Arm"]].map(([key, label]) => {
  const groups = [...groupBy(trials.filter((trial) => trial[key]), (trial) => trial[key])];
  const options = [["", `Any ${key}`], ...groups.map(([value, group]) => [value, `${value} (${number(group.length)})`])];
  const menu = choice(label, options, "", (value) => goTo({ [key]: value }));
  return Object.assign(menu, { name: key, hidden: groups.every(([, group]) => group.length === trials.length) });
});
let listedFor = {};

function searchText(trial) {
  const { scenario } = trial;
  return dotted(scenario.id, scenario.skill, scenario.title, trial.agent, trial.cause, trial.reason, trial.id, reviewOf(trial)?.comment, isOverruled(trial) && "overruled");
}

function listedTrials() {
  const words = place.text.toLowerCase().split(/\s+/).filter(Boolean);
  return ranked.filter((trial) => (
    ["verdict", "cause", "arm"].every((key) => !place[key] || trial[key] === place[key])
    && (!place.cell || place.cell === cellKey(trial.caseIndex, trial.agent))
    && words.every((word) => searchText(trial).toLowerCase().includes(word))
  ));
}

function trialRow(trial, among) {
  const { scenario } = trial;
  return make("div", trialButton(
    "trial-row", trial, () => among,
    glyph(trial.verdict),
    make("span", make("span.bold", scenario.id), " ", make("span.soft", dotted(scenario.skill, placeOf(trial), scenario.holdout && "holdout"))),
    make("span.why.soft", reviewChip(trial), trial.cause && [make(`span.toned.${trial.verdict}`, trial.cause), " ", trial.reason]),
    make("span.soft", trial.score),
  ));
}

function showTrials() {
  const filters = JSON.stringify(Object.keys(NO_FILTER).map((key) => place[key]));
  if (listedFor.filters === filters && listedFor.reviews === reviews) return;
  const rows = Math.max(12, listedFor.filters === filters ? trialList.children.length : 0);
  const focused = trialList.contains(document.activeElement) && document.activeElement.dataset.trial;
  const chosen = listedTrials();
  listedFor = { filters, reviews };
  trialListEnd.replaceChildren(paged(trialList, chosen, rows, (trial) => trialRow(trial, chosen)));
  if (focused) restoreFocus(focused);
  trialCount.textContent = `${number(chosen.length)} of ${plural(trials.length, "trial")}`;
  for (const control of verdictFilters) control.ariaPressed = control.value === place.verdict;
  for (const menu of menuFilters) menu.value = place[menu.name];
  if (search.value !== place.text) search.value = place.text;
  const first = cells.get(place.cell)?.[0];
  cellFilter.hidden = !place.cell;
  cellFilter.textContent = printable(`${dotted(first?.scenario.id, run.agents.length > 1 && first?.agent)} ✕`);
}

/** Lists the trials that `filters` select, whatever was chosen before. */
function listOnly(filters) {
  goTo({ ...NO_FILTER, ...filters });
  cellFilter.focus();
  trialList.scrollIntoView({ block: "nearest" });
}

function trialsView() {
  search.oninput = () => goTo({ text: search.value });
  return card("Trials", "", make("div.row", verdictFilters, menuFilters, search, cellFilter, trialCount), trialList, trialListEnd);
}
