// What the user would have got from a trial: its replies and its files, with nothing of how it went.

async function resultView(trial, title) {
  const detail = await detailOf(trial);
  const { events = [], files = [] } = detail?.evidence ?? {};
  const said = events.filter((event) => event.type === "prompted" || event.last || event.asked);
  return make(
    "article.trial.stack",
    title,
    section("Conversation", detail?.evidence ? said.map((event) => EVENT_VIEWS[event.type](event)) : soft(withCode(absenceOf(trial, detail)))),
    section("Outputs", await filesView(trial, files, (_, index) => index < MOST_OPEN_FILES) || soft("No file was made or changed.")),
  );
}

/** For a run that nothing grades: the first trial of each arm, side by side, for each agent. */
function resultsView(cell) {
  const sides = run.arms.map((arm) => cell.find((trial) => trial.arm === arm)).filter(Boolean);
  const title = (trial) => make(
    "div.row",
    make("h3", run.arms.length > 1 ? armName(trial) : "The result"),
    trial.cause && chip(trial.verdict, dotted(trial.verdict, trial.cause)),
    trialButton("control.push", trial, () => ranked, "Timeline and changes"),
  );
  const results = make(sides.length > 1 ? "div.pair" : "div");
  Promise.all(sides.map((trial) => resultView(trial, title(trial)))).then((views) => results.append(...views));
  return make("section.card.results", run.agents.length > 1 && make("h2", cell[0].agent), results);
}
