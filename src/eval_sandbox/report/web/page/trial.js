// One trial in full.

const MOST_OPEN_CHANGES = 5;

const section = (title, ...children) => {
  const nodes = children.flat(Infinity).filter(Boolean);
  // An empty one holds its place, so that two trials line up.
  return nodes.length > 0 ? make("section.stack", make("h4", title), nodes) : make("div");
};

function criterionView(criterion, root) {
  const { mark } = criterion;
  const tone = !mark ? "skipped" : mark.score >= 0.85 ? "pass" : mark.score >= 0.5 ? "warn" : "fail";
  const found = mark?.quote && markQuote(root, criterion);
  const basis = mark?.file ? `rests on the file ${mark.file}` : mark?.absent ? "rests on something not happening" : "no quote";
  return make("div.result", chip(tone, mark ? mark.score.toFixed(2) : "not judged"), make(
    "div.stack",
    make("div", criterion.text, " ", make("span.soft", stepName(criterion.step))),
    mark?.reason && make("div.soft.prose", mark.reason),
    mark?.quote && (found ? labelled(button("link.cited", () => jumpTo(found), `“${mark.quote}”`), `Go to the quote: ${mark.quote}`) : make("div.cited", `“${mark.quote}”`)),
    mark?.unsure && soft(chip("warn", "unsure"), " evidence that may bear on it was cut from the brief"),
    mark?.score > 0 && !mark.quote && soft(chip("warn", "unverified"), ` ${basis}`),
  ));
}

function checkView(check) {
  return make("div.result", glyph(check.verdict), make(
    "div.stack",
    make("div", check.expected || check.name, " ", make("span.soft", dotted(stepName(check.step), check.line && `line ${check.line}`))),
    check.reason && make("div.soft.prose", check.reason),
  ));
}

function changeView(change, step, open) {
  const where = { source: "change", path: change.path, step };
  const lines = change.diff.replace(/\n$/, "").split("\n").map((line) => {
    const tone = { "+": "create", "-": "delete", " ": "plain" }[line[0]];
    return tone ? make(`span.${tone}`, make("span.sign", line[0]), line.slice(1)) : make("span.dim", line);
  });
  return fold(open, [chip(change.op), quotable("code", where, change.path), change.byproduct && make("span.soft", "by-product")], quotable("pre.diff", where, lines));
}

function changesView({ steps, files }, isQuoted) {
  const last = steps.at(-1);
  const earlier = steps.length > 2 ? steps.slice(0, -1).filter((step) => step.changes.length > 0) : [];
  const isDrawn = (change) => change.op === "create" && DRAWN.test(change.path) && files.some((file) => file.path === change.path);
  const listOf = (step) => {
    const list = make("div.stack");
    const first = Math.max(200, step.changes.findLastIndex(isQuoted) + 1);
    const changes = [...step.changes.entries()];
    return [list, paged(list, changes, first, ([index, change]) => changeView(change, step.id, index < MOST_OPEN_CHANGES && !isDrawn(change) && !change.byproduct))];
  };
  return last && [
    last.changes.length > 0 ? listOf(last) : soft("No file changed."),
    earlier.map((step) => fold(false, `In step ${step.id}`, listOf(step))),
  ];
}

/** The output opens at its end, where a test runner says what failed. */
function verifierView({ step, command, exit_code, timed_out, stdout, stderr }, open) {
  const ending = timed_out ? "timed out" : exit_code === null ? "did not start" : `exit ${exit_code}`;
  const output = [stdout, stderr].filter(Boolean).map((text) => make("div.at-end", quotable("pre", { source: "verifier", step }, text)));
  return fold(
    open && output.length > 0,
    [make("code", command.join(" ")), chip("plain", ending), make("span.soft", stepName(step))],
    output.length > 0 ? output : soft("No output"),
  );
}

const notShownView = ({ path, reason }) => alertBox("warn", ["The Judge did not get all of ", make("code", path)], make("div", withCode(reason)));

function shownView({ description, body, lost_lines }) {
  const lines = lost_lines.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
  return make(
    "div.row.shown",
    make("span.soft", "The model got"),
    chip(description === "whole" ? "plain" : "warn", `description: ${description}`),
    chip(body === "cut" ? "warn" : "plain", `body: ${body.replace("-", " ")}`),
    lines && make("span.soft", `without lines ${lines} of SKILL.md`),
  );
}

function testedView(trial, { evidence, model }) {
  const { tested } = evidence;
  const level = tested.sandbox === "none" ? "not isolated" : tested.sandbox;
  const digest = (value) => value && make("code", value.slice(0, 16));
  return facts([
    ...Object.entries(tested.players).map(([role, player]) => [
      role[0].toUpperCase() + role.slice(1), dotted(player.name, player.version, (role === "doer" && model) || player.model),
    ]),
    ["Sandbox", level], ["Skills installed", evidence.skills_installed.join(", ") || "none"],
    ["Skill", digest(tested.skill)], ["Scenario", digest(tested.scenario)], ["Fixture", digest(tested.fixture)],
    ["Workspace", evidence.workspace], ["Trial", make("code", trial.id)],
  ]);
}

function absenceOf(trial, detail) {
  if (detail) return "The evidence of this trial cannot be read. `aes verify` says why.";
  if (trial.scenario.isHeldOut) return "This is a holdout scenario, so only its verdict is shown. `--show-holdout` shows the rest.";
  return `To keep this page small, the evidence of this trial is not in it. \`${run.reviewCommand}\` shows it.`;
}

function trialHead(trial, detail, isOpened) {
  const evidence = detail?.evidence;
  return make(
    "div.stack",
    make(
      "div.row",
      make("h3", run.arms.length > 1 ? `${armName(trial)} ` : "Trial ", make("span.soft", `#${trial.attempt}`)),
      chip(trial.verdict, dotted(trial.verdict, trial.cause)),
      make("span.soft", dotted(trial.score && `score ${trial.score}`, detail && `${detail.seconds.toFixed(1)} s`, detail && (detail.tokens === null ? "tokens unknown" : plural(detail.tokens, "token")))),
      detail?.reused_from && chip("plain", `reused from ${detail.reused_from}`),
    ),
    reviewView(trial, isOpened),
    evidence?.originals_changed.length > 0 && alertBox("fail", "Your original files changed", make("pre", evidence.originals_changed.join("\n"))),
    trial.cause && alertBox(trial.verdict, make("span.prose", detail?.reason || trial.reason || trial.cause), detail?.advice && make("div", withCode(detail.advice))),
    !evidence && soft(withCode(absenceOf(trial, detail))),
    evidence && detail.cut && soft(withCode(`Long texts are cut here. \`${run.reviewCommand}\` shows all of them.`)),
  );
}

/** Links to those of a trial's long sections that are not empty. */
function contentsView(sections) {
  const link = (one) => button("link.soft", () => one.scrollIntoView(), one.firstChild.textContent);
  return make("nav.row", sections.filter((one) => one?.firstChild).map(link));
}

async function trialView(trial, isOpened) {
  const detail = await detailOf(trial);
  const evidence = detail?.evidence;
  const marks = detail?.criteria.map((criterion) => criterion.mark).filter((mark) => mark?.quote) ?? [];
  const isQuoted = (file) => marks.some(({ passages }) => passages.some((passage) => passage.path === file.path));
  // A quote of format 1 does not say where it is from.
  const mayBeQuoted = (file) => file.shown && (isQuoted(file) || marks.some(({ passages }) => passages.length === 0));
  const [outputs, ...rest] = evidence ? [
    section("Outputs", evidence.not_shown.map(notShownView), await filesView(trial, evidence.files, mayBeQuoted)),
    section("Timeline", detail.shown && shownView(detail.shown), timelineView(evidence)),
    section("Changes", changesView(evidence, isQuoted)),
    section("Verifiers", evidence.verifiers.map((verifier) => verifierView(verifier, trial.verdict !== "pass"))),
    section("What was tested", testedView(trial, detail)),
  ] : [];
  const quoted = make("div", rest, outputs);
  const criteria = detail?.criteria.map((criterion) => criterionView(criterion, quoted));
  const head = trialHead(trial, detail, isOpened);
  head.firstChild.after(contentsView([outputs, ...rest.slice(0, -1)]));
  return make(
    isOpened ? "article.trial.stack.opened" : "article.trial.stack",
    head,
    section("Checks", detail?.checks.map(checkView)),
    section("Criteria", criteria, evidence?.steps.map((step) => step.judge_trouble && make("pre.toned.error", step.judge_trouble))),
    outputs,
    rest,
  );
}
