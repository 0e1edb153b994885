// The plot of each lift and its interval.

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
      make("div", make("div.bold", lift.name), soft(lift.rates), run.lifts.length > 1 && soft(lift.preference)),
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
