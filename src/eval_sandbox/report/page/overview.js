// The run as a whole: verdict, lift, grid and the list of trials.

const VERDICTS = ["fail", "error", "warn", "pass"];
const MOST_MARKS = 12;
const filter = { verdict: "", cause: "", arm: "", text: "", cell: "" };

const card = (title, note, ...children) => make("section.card.stack", make("div", make("h2", title), note && soft(note)), children);
const cellView = (cell) => (typeof cell === "string" ? cell : make(`span.toned.${cell[1].replaceAll(" ", ".")}`, cell[0]));

function masthead() {
  const root = document.documentElement;
  const flip = () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  };
  return make(
    "header.row", make("span.brand", "aes"), make("b", run.subject), make("span.soft.run-id", run.id),
    labelled(button("control.push", flip, "◐"), "Switch between light and dark"),
  );
}

function verdictView() {
  return make(
    "section.card.verdict",
    make("div", make(`div.seal.${run.verdict}`, GLYPHS[run.verdict]), make("div", make("h1", run.headline), run.counts.map((line) => soft(line)))),
    make("dl.figures", run.figures.map(([name, value]) => make("div", make("dt", name), make("dd", value)))),
  );
}

function liftView() {
  const across = (value) => (Math.max(-1, Math.min(1, value)) + 1) * 50;
  const placed = (node, value) => { node.style.left = `${across(value)}%`; return node; };
  const ticks = [[-1, "−100"], [-0.5, "−50"], [0, "no effect"], [0.5, "+50"], [1, "+100"]];
  const rows = run.lifts.map((lift) => {
    const plot = make("div.plot", ticks.map(([value]) => placed(make(value ? "div.rule" : "div.rule.zero"), value)));
    if (lift.interval) {
      const range = placed(make("div.range"), lift.interval[0]);
      range.style.width = `${across(lift.interval[1]) - across(lift.interval[0])}%`;
      plot.append(range);
    }
    if (lift.delta !== null) plot.append(placed(make("div.point"), lift.delta));
    plot.role = "img";
    return make(
      `div.lift.${lift.verdict}`,
      make("div", make("div.bold", lift.name), soft(lift.rates)),
      labelled(plot, `${lift.points} points, ${lift.sureness}`),
      make("div", make("b", lift.points), chip(lift.verdict, lift.verdict.replace("-", " ")), soft(lift.sureness)),
    );
  });
  const axis = make("div.lift", make("div"), make("div.axis", ticks.map(([value, text]) => placed(make("span", text), value))), make("div"));
  const reasons = run.lifts.map((lift) => soft(run.lifts.length > 1 && make("b", `${lift.name}. `), lift.notes.join(" ")));
  return card(
    "Does the skill help?", "On these scenarios: the change in pass rate, in points, with its 95% interval.",
    make("div", rows, axis), run.lifts.length > 1 ? make("details", make("summary.soft", "Why these verdicts"), make("div.stack", reasons)) : reasons,
  );
}

function armView(arm, group) {
  const byVerdict = groupBy(group, (trial) => trial.verdict);
  const count = (verdict) => byVerdict.get(verdict)?.length ?? 0;
  const graded = group.length - count("error");
  const rate = graded ? `${number(count("pass") + (run.strict ? 0 : count("warn")))}/${number(graded)}` : "–";
  const marks = group.length <= MOST_MARKS
    ? make("span.marks", group.map((trial) => labelled(
      button(`mark.${trial.verdict}`, () => openTrial(trial, trials.filter((other) => other.arm === arm)), GLYPHS[trial.verdict]),
      dotted(trial.scenario.id, placeOf(trial), trial.verdict, trial.cause),
    )))
    : make("span.share", VERDICTS.toReversed().filter(count).map((verdict) => {
      const part = labelled(make(`span.${verdict}`), `${count(verdict)} ${verdict}`);
      part.style.flex = count(verdict);
      return part;
    }));
  const list = () => {
    filter.cell = cellKey(group[0].caseIndex, group[0].agent);
    showTrials();
    narrowed.focus();
  };
  return make(arm === "with" ? "div.arm" : "div.arm.other", run.arms.length > 1 && make("span.soft", arm), marks, labelled(button("link.rate", list, rate), `${rate} passed: list these trials`));
}

function gridView(title, note, rows) {
  const byCase = [...groupBy(rows, (row) => row.case).values()];
  const worst = (group) => Math.min(...group.map((row) => VERDICTS.indexOf(row.verdict) >>> 0));
  if (byCase.length > 20) byCase.sort((one, other) => worst(one) - worst(other));
  const body = make("tbody");
  const more = paged(body, byCase, 50, (group) => {
    const scenario = run.cases[group[0].case];
    const name = make("th", scenario.id, soft(dotted(run.severalSkills && scenario.skill, scenario.title)));
    return make("tr", Object.assign(name, { scope: "row" }), run.agents.map((agent) => {
      const cell = cells.get(cellKey(group[0].case, agent)) ?? [];
      const row = group.find((one) => one.agent === agent);
      const byArm = groupBy(cell, (trial) => trial.arm);
      const arms = run.arms.filter((arm) => byArm.has(arm)).map((arm) => armView(arm, byArm.get(arm)));
      const labels = (row?.labels ?? []).map(([text, tone]) => chip(tone, text));
      if (["fail", "error", "warn"].includes(row?.verdict)) labels.unshift(chip(row.verdict));
      arms[0]?.append(...labels);
      const node = make("td", arms.length > 0 ? arms : labels);
      if (run.agents.length > 1) node.dataset.agent = printable(agent);
      return node;
    }));
  });
  const head = make("thead", make("tr", ["scenario", ...run.agents].map((text) => make("th", text))));
  return byCase.length > 0 && card(title, note, make("div.scroll", make("table.grid", head, body)), more);
}

function tableView({ title, note, headers, rows }) {
  const used = headers.map((_, column) => rows.some((row) => row[column] !== ""));
  const kept = (row) => row.filter((_, column) => used[column]);
  const body = make("tbody");
  const more = paged(body, rows, 8, (row) => make("tr", kept(row).map((cell) => make("td", cellView(cell)))));
  return card(title, note, make("div.scroll", make("table", make("thead", make("tr", kept(headers).map((text) => make("th", text)))), body)), more);
}

const list = make("div");
const listEnd = make("div.row");
const status = Object.assign(make("span.soft.push"), { role: "status" });
const search = labelled(Object.assign(make("input.control"), { type: "search", placeholder: "Search (press /)" }), "Search trials");
const narrowed = button("control.waiting", () => { filter.cell = ""; showTrials(); search.focus(); });
const verdictButtons = [...groupBy(trials, (trial) => trial.verdict)]
  .sort(([one], [other]) => VERDICTS.indexOf(one) - VERDICTS.indexOf(other))
  .map(([verdict, group]) => Object.assign(button(`control.${verdict}`, () => {
    filter.verdict = filter.verdict === verdict ? "" : verdict;
    showTrials();
  }, `${verdict} ${number(group.length)}`), { value: verdict }));
const urgency = (trial) => VERDICTS.indexOf(trial.verdict) + (trial.arm === "with" ? 0 : VERDICTS.length);
const ranked = trials.toSorted((one, other) => urgency(one) - urgency(other));

function showTrials() {
  const text = filter.text.trim().toLowerCase();
  const chosen = ranked.filter((trial) => (
    ["verdict", "cause", "arm"].every((key) => !filter[key] || trial[key] === filter[key])
    && (!filter.cell || filter.cell === cellKey(trial.caseIndex, trial.agent))
    && (!text || dotted(trial.scenario.id, trial.scenario.skill, trial.agent, trial.reason, trial.id).toLowerCase().includes(text))
  ));
  listEnd.replaceChildren(paged(list, chosen, 12, (trial) => make("div", button(
    "trial-row", () => openTrial(trial, chosen),
    glyph(trial.verdict),
    make("span", make("span.bold", trial.scenario.id), " ", make("span.soft", dotted(placeOf(trial), trial.scenario.holdout && "holdout"))),
    make("span.why.soft", trial.cause && [make(`span.toned.${trial.verdict}`, trial.cause), " ", trial.reason]),
    make("span.soft", trial.score?.toFixed(2)),
  ))));
  status.textContent = `${number(chosen.length)} of ${plural(trials.length, "trial")}`;
  for (const control of verdictButtons) control.ariaPressed = control.value === filter.verdict;
  narrowed.hidden = !filter.cell;
  narrowed.ariaPressed = true;
  if (filter.cell) narrowed.textContent = printable(`${cells.get(filter.cell)[0].scenario.id} ✕`);
}

function trialsView() {
  const narrow = (key, label) => {
    const groups = [...groupBy(trials.filter((trial) => trial[key]), (trial) => trial[key])];
    const options = [["", `Any ${key}`], ...groups.map(([value, group]) => [value, `${value} (${number(group.length)})`])];
    return groups.some(([, group]) => group.length < trials.length)
      && choice(label, options, "", (value) => { filter[key] = value; showTrials(); });
  };
  search.oninput = () => { filter.text = search.value; showTrials(); };
  showTrials();
  return card("Trials", "", make("div.row", verdictButtons, narrow("cause", "Cause"), narrow("arm", "Arm"), search, narrowed, status), list, listEnd);
}

const isHoldout = (row) => run.cases[row.case].holdout;
document.title = printable(`${run.headline} · ${run.subject} · aes`);
document.body.prepend(make(
  "main",
  masthead(),
  verdictView(),
  run.notices.map(({ tone, title, lines, commands }) => alertBox(tone, title, lines.map((line) => make("div", line)), commands.map((command) => make("pre", command)))),
  run.lifts.length > 0 && liftView(),
  gridView("Scenarios", "", run.rows.filter((row) => !isHoldout(row))),
  gridView("Holdout", "Kept apart, so that the skill is not tuned to them.", run.rows.filter(isHoldout)),
  trials.length > 0 && trialsView(),
  run.tables.map(tableView),
  card("What was tested", "", facts(run.tested), embedded("left-out") && soft(embedded("left-out"))),
));

document.onkeydown = (event) => {
  if (event.key !== "/" || dialog.open || event.target === search) return;
  event.preventDefault();
  search.focus();
};
function followLink() {
  const linked = trials.find((trial) => new URL(`#${trial.id}`, location).hash === location.hash);
  if (linked) openTrial(linked, ranked);
}
window.onhashchange = followLink;
if (location.hash) followLink();
