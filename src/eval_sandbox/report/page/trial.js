// One trial in full, alone or beside its counterpart in another arm.

const WHOLE_TRIAL = "(trial)";
const dialog = document.querySelector("dialog");
let sideBySide = true;

const section = (title, ...children) => {
  const nodes = children.flat(Infinity).filter(Boolean);
  // An empty one holds its place, so that two trials line up.
  return nodes.length > 0 ? make("section.stack", make("h4", title), nodes) : make("div");
};
const fold = (open, summary, ...body) => Object.assign(
  make("details.fold", make("summary", summary), make("div.stack", body)), { open },
);
const stepName = (step) => (step === WHOLE_TRIAL ? "" : step === "(preconditions)" ? "precondition" : `step ${step}`);

/** Text in which the Judge's quotes are looked for. `source` is as in a stored passage. */
function quotable(kind, source, step, ...children) {
  const node = make(`${kind}.quotable`, children);
  Object.assign(node.dataset, { source, step });
  return node;
}

/** Marks `quote` in `block`, white space aside, and gives the first mark. */
function markIn(block, quote) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const pieces = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.parentNode.matches(".sign")) pieces.push([node, node.data.replace(/\s/g, "")]);
  }
  let start = pieces.map(([, squeezed]) => squeezed).join("").indexOf(quote);
  if (start < 0) return null;
  const marks = [];
  for (const [node, squeezed] of pieces) {
    const from = Math.max(start, 0);
    const to = Math.min(start + quote.length, squeezed.length);
    start -= squeezed.length;
    if (from >= to) continue;
    const offsets = Array.from(node.data.matchAll(/\S/g), (match) => match.index);
    const range = new Range();
    range.setStart(node, offsets[from]);
    range.setEnd(node, offsets[to - 1] + 1);
    marks.push(make("mark"));
    range.surroundContents(marks.at(-1));
  }
  return marks[0];
}

/** Marks each passage of a criterion's quote, and gives the first mark. */
function markQuote(root, { mark, step, text }) {
  const blocks = [...root.querySelectorAll(".quotable")];
  const markText = (source, wanted) => {
    const quote = printable(wanted).replace(/\s/g, "");
    const own = blocks.filter((block) => !source || block.dataset.source === source);
    for (const block of quote ? [...own.filter((one) => one.dataset.step === step), ...own] : []) {
      const found = markIn(block, quote);
      if (found) return found;
    }
    return null;
  };
  // The page splits a call into its arguments, and a diff has removed lines between the quoted ones.
  const markLines = (source, lines) => lines.map((line) => markText(source, line) ?? markText(source, line.replace(/^\w+: /, "")));
  const passages = mark.passages.length > 0 ? mark.passages : [{ text: mark.quote }];
  const marks = passages.flatMap((one) => markText(one.source, one.text) ?? markLines(one.source, one.text.split("\n"))).filter(Boolean);
  for (const one of marks) Object.assign(one, { tabIndex: -1, title: printable(`Quoted for: ${text}`) });
  return marks[0];
}

function criterionView(criterion, root) {
  const { mark } = criterion;
  const tone = !mark ? "skipped" : mark.score >= 0.85 ? "pass" : mark.score >= 0.5 ? "warn" : "fail";
  const found = mark?.quote && markQuote(root, criterion);
  const jump = () => {
    for (let node = found; (node = node.parentNode.closest("details")); ) node.open = true;
    found.focus();
  };
  const basis = mark?.file ? `rests on the file ${mark.file}` : mark?.absent ? "rests on something not happening" : "no quote";
  return make("div.result", chip(tone, mark ? mark.score.toFixed(2) : "not judged"), make(
    "div.stack",
    make("div", criterion.text, " ", make("span.soft", stepName(criterion.step))),
    mark?.reason && make("div.soft.prose", mark.reason),
    mark?.quote && (found ? labelled(button("link.cited", jump, `“${mark.quote}”`), `Go to the quote: ${mark.quote}`) : make("div.cited", `“${mark.quote}”`)),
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

const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const brief = (text) => (text.length > 90 ? `${text.slice(0, 89)}…` : text);

function callView(call, step) {
  const trouble = call.denied ? "denied" : call.exit_code ? `exit ${call.exit_code}` : call.failed && "failed";
  const args = call.command ? { ...call.args, command: call.command } : call.args;
  return fold(
    false,
    [make("b", call.server ? `${call.server}: ${call.tool}` : call.tool), make("code", brief(valueText(call.command ?? args.path ?? ""))), trouble && chip("fail", trouble)],
    facts([
      ...Object.entries(args).map(([name, value]) => [name, quotable("pre", "call", step, valueText(value))]),
      ["result", call.result && quotable("pre", "result", step, call.result)],
    ]),
  );
}

function mockView(call, step) {
  return fold(
    false,
    [make("b", `mock ${call.mock}`), make("code", brief(call.line)), !call.matched && chip("fail", "no reply matched")],
    facts([["call", quotable("pre", "mock", step, call.line)], ...["input", "reply"].map((part) => [part, call[part] && quotable("pre", "mock", step, call[part])])]),
  );
}

function turnView(turn, index, turns) {
  const { reply, step } = turn;
  const speaker = turn.speaker === "adversary" ? "Adversary" : "User";
  const acts = [
    ...(reply.skills_loaded ?? []).map((load) => soft(chip(load.stray ? "error" : "waiting", load.stray ? "stray skill loaded" : "skill loaded"), ` ${load.skill}`)),
    ...reply.skills_refused.map((name) => soft(chip("error", "skill refused"), ` ${name}`)),
    ...reply.remarks.map((remark) => quotable("div.soft.prose", "message", step, remark)),
    ...(reply.calls ?? reply.some_calls).map((call) => callView(call, step)),
    ...turn.mock_calls.map((call) => mockView(call, step)),
    reply.calls_cut && soft("Some tool calls were cut at a limit."),
  ].filter(Boolean);
  const newStep = turns[0].step !== turns.at(-1).step && turns[index - 1]?.step !== step;
  return [
    newStep && make("div.soft.bold", `Step ${step}`),
    make(`div.said.${turn.speaker}`, soft(dotted(speaker, turn.improvised && "improvised")), make("div.prose", turn.message)),
    acts.length > 0 && make("div.stack.acts", acts),
    make(
      "div.said.doer",
      soft(dotted("Doer", reply.ending !== "completed" && reply.ending, reply.text_cut && "cut at a limit")),
      reply.text ? quotable("div.prose", "message", step, reply.text) : make("i.toned.dim", "No reply"),
      reply.detail && make("pre.toned.error", reply.detail),
    ),
  ];
}

function changeView(change, step, open) {
  const lines = change.diff.replace(/\n$/, "").split("\n").map((line) => {
    const tone = { "+": "create", "-": "delete", " ": "plain" }[line[0]];
    return tone ? make(`span.${tone}`, make("span.sign", line[0]), line.slice(1)) : make("span.dim", line);
  });
  return fold(open, [chip(change.op), make("code", change.path)], quotable("pre.diff", "change", step, lines));
}

function executionView({ command, exit_code, timed_out, stdout, stderr }, step, open) {
  const ending = timed_out ? "timed out" : exit_code === null ? "did not start" : `exit ${exit_code}`;
  const output = [stdout, stderr].filter(Boolean).map((text) => quotable("pre", "verifier", step, text));
  return fold(
    open && output.length > 0,
    [make("code", command.join(" ")), chip("plain", ending), make("span.soft", stepName(step))],
    output.length > 0 ? output : soft("No output"),
  );
}

function shownView(file, step) {
  const content = embedded(`file-${file.digest}`);
  let body = soft("Not in this page: it is not text or an image, or it is too large.");
  if (content?.text !== undefined) body = quotable("pre", "file", step, content.text);
  if (content?.image) body = Object.assign(make("img"), { src: content.image, alt: printable(file.path) });
  return fold(Boolean(content), [make("code", file.path), make("span.soft", dotted(stepName(step), plural(file.size, "byte")))], body);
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

function evidenceViews(trial, detail) {
  const { evidence } = detail;
  const last = evidence.steps.at(-1);
  const failed = trial.verdict !== "pass";
  const observed = [["(preconditions)", evidence.preconditions], ...evidence.steps.map((step) => [step.id, step.observations])];
  const files = new Map(evidence.steps.flatMap((step) => step.shown.map((file) => [file.path + file.digest, [file, step.id]])));
  const earlier = evidence.steps.length > 2 ? evidence.steps.slice(0, -1).filter((step) => step.changes.length > 0) : [];
  return [
    section("Conversation", evidence.turns.map(turnView)),
    section(
      "Changes",
      last?.changes.map((change, index) => changeView(change, last.id, index < 5)),
      last?.changes.length === 0 && soft("No file changed."),
      earlier.map((step) => fold(false, `In step ${step.id}`, step.changes.map((change) => changeView(change, step.id, true)))),
    ),
    section("Verifiers", observed.map(([step, seen]) => seen.map(({ execution }) => execution && executionView(execution, step, failed)))),
    section("Shown files", [...files.values()].map(([file, step]) => shownView(file, step))),
    section("What was tested", testedView(trial, detail)),
  ];
}

function trialView(trial, title) {
  const detail = embedded(`trial-${trial.index}`);
  const evidence = detail?.evidence;
  const rest = make("div", evidence && evidenceViews(trial, detail));
  const criteria = detail?.criteria.map((criterion) => criterionView(criterion, rest));
  const absence = trial.scenario.veiled
    ? "This is a holdout scenario, so only its verdict is shown. For the rest: aes report RUN --show-holdout"
    : `To keep this page small, the evidence of this trial is not in it. It is in trials/${trial.id}, beside this file.`;
  return make(
    "article.trial.stack",
    make(
      "div.stack",
      make("div.row", title, chip(trial.verdict, dotted(trial.verdict, trial.cause)), make("span.soft", dotted(
        trial.score !== null && `score ${trial.score.toFixed(2)}`,
        detail && `${detail.seconds.toFixed(1)} s`,
        detail && (detail.tokens === null ? "tokens unknown" : plural(detail.tokens, "token")),
      )), detail?.reused_from && chip("plain", `reused from ${detail.reused_from}`)),
      evidence?.originals_changed.length > 0 && alertBox("fail", "Your original files changed", make("pre", evidence.originals_changed.join("\n"))),
      trial.cause && alertBox(trial.verdict, make("span.prose", detail?.reason || trial.reason || trial.cause), detail?.advice && make("div", detail.advice.split("`").map((text, index) => (index % 2 ? make("code", text) : text)))),
      !evidence && soft(detail?.trouble ?? absence),
      evidence && detail.cut && soft(`Long texts and lists are cut here. All of it is in trials/${trial.id}, beside this file.`),
    ),
    section("Checks", detail?.checks.map(checkView)),
    section("Criteria", criteria, evidence?.steps.map((step) => step.judge_trouble && make("pre.toned.error", step.judge_trouble))),
    [...rest.children],
  );
}

/** Opens `trial`; the arrow keys move through `among`. */
function openTrial(trial, among, partner) {
  const others = cells.get(cellKey(trial.caseIndex, trial.agent)).filter((other) => other.arm !== trial.arm);
  partner ??= others.find((other) => other.attempt === trial.attempt) ?? others[0];
  const title = (one) => make("h3", run.arms.length > 1 ? `${armName(one.arm)} ` : "Trial ", make("span.soft", `#${one.attempt}`));
  const go = (step, arrow, label) => {
    const next = among[among.indexOf(trial) + step];
    return Object.assign(labelled(button("control", () => openTrial(next, among), arrow), label), { disabled: !next });
  };
  const previous = go(-1, "←", "Previous trial");
  const next = go(1, "→", "Next trial");
  const toggle = button("control.waiting", () => { sideBySide = !sideBySide; openTrial(trial, among, partner); }, "Side by side");
  toggle.ariaPressed = sideBySide;
  const paired = partner && sideBySide;
  const pick = () => choice(
    "Compare with", others.map((other, index) => [index, dotted(other.arm, `#${other.attempt}`, other.verdict)]),
    others.indexOf(partner), (index) => openTrial(trial, among, others[index]),
  );
  const pair = () => (partner.arm === "with" ? [partner, trial] : [trial, partner]);
  dialog.replaceChildren(
    make(
      "header.row",
      make("div", make("h2", trial.scenario.id, " ", make("span.soft", dotted(trial.scenario.skill, trial.agent))), trial.scenario.title && soft(trial.scenario.title)),
      make("div.row.push", partner && toggle, paired && others.length > 1 && pick(), previous, next, button("control", () => dialog.close(), "Close")),
    ),
    paired ? make("div.pair", pair().map((one) => trialView(one, title(one)))) : trialView(trial, title(trial)),
  );
  dialog.onkeydown = (event) => {
    if (event.target.matches("select") || event.altKey || event.metaKey || event.ctrlKey) return;
    ({ ArrowLeft: previous, k: previous, ArrowRight: next, j: next })[event.key]?.click();
  };
  dialog.ariaLabel = printable(`Trial ${trial.id}`);
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  dialog.scrollTop = 0;
  history.replaceState(null, "", `#${trial.id}`);
}

dialog.onclose = () => history.replaceState(null, "", location.href.split("#")[0]);
dialog.onclick = (event) => {
  const { left, right } = dialog.getBoundingClientRect();
  if (event.target === dialog && (event.clientX < left || event.clientX > right)) dialog.close();
};
