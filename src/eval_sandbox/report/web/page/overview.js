// Puts the page together, and shows the place that its address names.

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

function tableView({ title, note, headers, rows }) {
  const used = headers.map((_, column) => rows.some((row) => row[column] !== ""));
  const kept = (row) => row.filter((_, column) => used[column]);
  const body = make("tbody");
  const more = paged(body, rows, 8, (row) => make("tr", kept(row).map((cell) => make("td", cellView(cell)))));
  return card(title, note, make("div.scroll", make("table", make("thead", make("tr", kept(headers).map((text) => make("th", text)))), body)), more);
}

const isHoldout = (row) => run.cases[row.case].holdout;
document.title = printable(`${run.headline} · ${run.subject} · aes`);
document.body.prepend(make(
  "main",
  masthead(),
  verdictView(),
  run.notices.map(({ tone, title, lines, commands }) => alertBox(tone, title, lines.map((line) => make("div", line)), commands.map((command) => make("pre", command)))),
  reviewCard,
  trials.some((trial) => trial.verdict === "ungraded") && [...cells.values()].map(resultsView),
  run.lifts.length > 0 && liftView(),
  gridView("Scenarios", "", run.rows.filter((row) => !isHoldout(row))),
  gridView("Holdout", "Kept apart, so that the skill is not tuned to them.", run.rows.filter(isHoldout)),
  pairsView(),
  trials.length > 0 && trialsView(),
  run.tables.map(tableView),
  card("What was tested", "", facts([...run.tested, ["Ledger head", ledgerHead]]), embedded("left-out") && soft(embedded("left-out"))),
));

document.onkeydown = (event) => {
  if (dialog.open || !isShortcut(event)) return;
  if (event.key === "/") search.focus();
  else if (!press(reviewCard, event.key)) return;
  event.preventDefault();
};
showReviews();
followAddress(() => {
  showTrials();
  showDialog();
});
