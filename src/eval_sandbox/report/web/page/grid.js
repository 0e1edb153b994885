// The grid of scenarios and agents, with a square for each trial.

const MOST_MARKS = 12;

function armView(arm, group) {
  const byVerdict = groupBy(group, (trial) => trial.verdict);
  const count = (verdict) => byVerdict.get(verdict)?.length ?? 0;
  const graded = group.length - count("error") - count("ungraded");
  const rate = graded ? `${number(count("pass") + (run.strict ? 0 : count("warn")))}/${number(graded)}` : "–";
  const marks = group.length <= MOST_MARKS
    ? make("span.marks", group.map((trial) => labelled(
      trialButton(`mark.${trial.verdict}`, trial, () => trials.filter((other) => other.arm === arm), GLYPHS[trial.verdict]),
      dotted(trial.scenario.id, placeOf(trial), trial.verdict, trial.cause),
    )))
    : make("span.share", VERDICTS.toReversed().filter(count).map((verdict) => {
      const part = labelled(make(`span.${verdict}`), `${count(verdict)} ${verdict}`);
      part.style.flex = count(verdict);
      return part;
    }));
  const list = () => listOnly({ cell: cellKey(group[0].caseIndex, group[0].agent), arm: run.arms.length > 1 ? arm : "" });
  return make(arm === "with" ? "div.arm" : "div.arm.other", run.arms.length > 1 && make("span.soft", arm), marks, count("ungraded") === 0 && labelled(button("link.rate", list, rate), `${rate} passed: list these trials`));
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
      arms[0]?.append(...labels, Object.assign(make("span.overruled"), { trials: byArm.get("with") ?? [] }));
      const node = make("td", arms.length > 0 ? arms : labels);
      if (run.agents.length > 1) node.dataset.agent = printable(agent);
      return node;
    }));
  });
  more.addEventListener("click", showReviews);
  const head = make("thead", make("tr", ["scenario", ...run.agents].map((text) => make("th", text))));
  return byCase.length > 0 && card(title, note, make("div.scroll", make("table.grid", head, body)), more);
}
