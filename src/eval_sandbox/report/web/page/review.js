// A person's reviews: shown in every report, and given and saved under `aes review`.

const PAUSE_BEFORE_SAVING = 700;
const reviewCard = make("section.card.stack");
const ledgerHead = make("span");
let reviews = embedded("reviews");
let lastSave = Promise.resolve();
let saveDraft = null;
let lostActs = 0;

const reviewOf = (trial) => (Object.hasOwn(reviews.trials, trial.id) ? reviews.trials[trial.id] : null);
const isOverruled = (trial) => Object.hasOwn(reviews.overruled, trial.id);

function reviewChip(trial) {
  const review = reviewOf(trial);
  return review && chip(review.verdict ?? "plain", review.verdict ? `review: ${review.verdict}` : "comment");
}

/** Stays in view until the page is loaded again, since the reviewer may have moved on to another trial. */
function warnOfLoss(why) {
  document.querySelector(".loss")?.remove();
  const warning = alertBox("fail", `${plural(++lostActs, "act")} could not be saved`, make("div", withCode(why)));
  warning.classList.add("loss");
  document.body.append(Object.assign(warning, { popover: "manual", role: "alert" }));
  warning.showPopover();
}

/** Saves one act after those before it, and tells `status` how that went. Gives whether it was saved. */
function save(submission, status) {
  const say = (tone, text) => status.replaceChildren(make(`span.toned.${tone}`, withCode(text)));
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(submission), keepalive: true };
  say("dim", "Saving…");
  lastSave = lastSave.then(() => ask("/review", {}, options)).then((saved) => {
    reviews = saved;
    showReviews();
    showTrials();
    say("dim", "Saved");
    return true;
  }, (error) => {
    say("fail", "Not saved");
    warnOfLoss(error.message);
    return false;
  });
  return lastSave;
}

const saveStatus = () => Object.assign(make("span.soft.push.saved"), { ariaLive: "polite" });

/** A comment is saved when the typing pauses, and when its box or the page is left. */
function commentBox(text, key, onsave) {
  const box = labelled(make("textarea.control"), "Comment");
  Object.assign(box, { value: text ?? "", rows: 1, maxLength: 10_000, placeholder: key ? `Comment (press ${key})` : "Comment" });
  if (key) box.dataset.key = key;
  let timer;
  box.oninput = () => {
    clearTimeout(timer);
    saveDraft = () => {
      clearTimeout(timer);
      saveDraft = null;
      onsave(box.value);
    };
    timer = setTimeout(saveDraft, PAUSE_BEFORE_SAVING);
  };
  box.onblur = () => saveDraft?.();
  return box;
}
window.onbeforeunload = () => { saveDraft?.(); };

/** The keys work on the trial that was opened, and not on the one beside it. */
function reviewView(trial, hasKeys) {
  const review = reviewOf(trial);
  if (!run.served || trial.scenario.isHeldOut) {
    return review && make("div.stack.review", make("div.row", reviewChip(trial), isOverruled(trial) && chip("warn", "overruled")), review.comment && make("div.prose", review.comment));
  }
  const status = saveStatus();
  const overruled = chip("warn", "overruled");
  const update = () => {
    for (const control of controls) control.ariaPressed = reviewOf(trial)?.verdict === control.value;
    overruled.hidden = !isOverruled(trial);
  };
  const send = (change) => save({ trials: [{ id: trial.id, ...change }] }, status).then(update);
  const controls = [["pass", "p", "Pass"], ["fail", "f", "Fail"]].map(([value, key, text]) => (
    Object.assign(keyed(`control.${value}`, hasKeys && key, () => send({ verdict: value }), text), { value })
  ));
  update();
  return make(
    "div.stack.review",
    make("div.row", make("span.soft", "Your verdict"), controls, keyed("control", hasKeys && "u", () => send({ verdict: null }), "Undo"), overruled, status),
    commentBox(review?.comment, hasKeys && "c", (comment) => send({ comment })),
  );
}

function reviewedRow(trial, among) {
  return make(
    "div.reviewed",
    make("div.row", trialButton("link.bold", trial, () => among, trial.scenario.id), make("span.soft", dotted(trial.scenario.skill, placeOf(trial))), chip(trial.verdict, `verdict: ${trial.verdict}`), reviewChip(trial), isOverruled(trial) && chip("warn", "overruled")),
    make("div.prose", reviewOf(trial).comment),
    isOverruled(trial) && reviews.overruled[trial.id].map((ground) => soft(ground)),
  );
}

const isDisputed = ({ winner, loser }) => reviews.disputedPairs.some((ids) => isPairOf(ids, winner, loser));

function pairRow(pair) {
  const { winner, loser, tie, comment } = pair;
  const [one, other] = [winner, loser].map((id) => trialsById.get(id));
  const open = () => goTo({ trial: winner, beside: loser });
  return make(
    "div.reviewed",
    make("div.row", button("link.bold", open, one.scenario.id), make("span.soft", `${placeOf(one)} ${tie ? "ties with" : "is better than"} ${placeOf(other)}`), isDisputed(pair) && [pairChip(judgedPair(winner, loser)), chip("warn", "you disagree")]),
    make("div.prose", comment),
  );
}

function showReviews() {
  const reviewed = trials.filter(reviewOf).toSorted((one, other) => isOverruled(other) - isOverruled(one));
  const commented = reviews.pairs.filter((pair) => (pair.comment || isDisputed(pair)) && trialsById.has(pair.winner) && trialsById.has(pair.loser));
  const rows = [
    ...reviewed.map((trial) => ({ isFirst: isOverruled(trial), draw: () => reviewedRow(trial, reviewed) })),
    ...commented.map((pair) => ({ isFirst: isDisputed(pair), draw: () => pairRow(pair) })),
  ].sort((one, other) => other.isFirst - one.isFirst);
  const list = make("div.stack");
  const more = paged(list, rows, 8, (row) => row.draw());
  const open = ranked.filter((trial) => !trial.scenario.isHeldOut);
  const start = () => openTrial(open.find((trial) => !reviewOf(trial)) ?? open[0], open);
  reviewCard.hidden = !run.served && reviews.summary.length === 0 && rows.length === 0;
  reviewCard.replaceChildren(...make(
    "div",
    make("div.row", make("h2", "Your review"), run.served && make(
      "div.row.push",
      open.length > 0 && keyed("control", "r", start, "Review trials"),
      blindPairs.length > 0 && keyed("control", "b", startBlind, "Compare pairs blind"),
    )),
    make("div", reviews.summary.map((line) => make("div", withCode(line))), reviews.summary.length === 0 && soft("Give your own verdict or a comment on any trial. Each is saved at once, beside the verdict that the evidence gave.")),
    rows.length > 0 && [list, more],
  ).childNodes);
  ledgerHead.textContent = reviews.head ?? "none";
  for (const square of document.querySelectorAll(".mark[data-trial]")) square.toggleAttribute("data-overruled", isOverruled({ id: square.dataset.trial }));
  for (const label of document.querySelectorAll("span.overruled")) {
    const count = label.trials.filter(isOverruled).length;
    label.replaceChildren(count > 0 ? chip("warn", `${number(count)} overruled`) : "");
  }
}
