// The dialog in which trials open: its header, its keys, and where the focus goes when it closes.

const ALONE = "none";
const KEY_ALIASES = { ArrowLeft: "k", ArrowRight: "j", "=": "+" };
const dialog = document.getElementById("trial");
let browsed = [];
let openedFrom = null;
let wanted = null;
let isLoading = false;
let keysAhead = [];

/** Opens `trial`; the arrow keys then move through `among`. */
function openTrial(trial, among) {
  browsed = among;
  goTo({ trial: trial.id, beside: place.beside === ALONE ? ALONE : "", blind: "" });
}

/** A button that opens a trial. `among` gives the trials for the arrow keys. */
function trialButton(kind, trial, among, ...children) {
  const node = button(kind, () => {
    openedFrom = node.closest("section");
    openTrial(trial, among());
  }, children);
  node.dataset.trial = trial.id;
  return node;
}

/** `actionFor(step)` gives what moves by that step, if anything is there. */
function stepButtons(noun, actionFor) {
  return [[-1, "←", "k", "Previous"], [1, "→", "j", "Next"]].map(([step, arrow, key, word]) => {
    const node = Object.assign(labelled(button("control", actionFor(step), arrow), `${word} ${noun}`), { disabled: !actionFor(step) });
    node.dataset.key = key;
    return node;
  });
}

function dialogHeader(title, note, ...controls) {
  return make("header.row", make("div", make("h2", title), note && soft(note)), make("div.row.push", controls, button("control", closeDialog, "Close")));
}

async function pairView(trial) {
  const others = inOtherArms(trial);
  const named = trialsById.get(place.beside);
  const partner = (named !== trial && named) || (others.find((other) => other.attempt === trial.attempt) ?? others[0]);
  const isPaired = Boolean(partner) && place.beside !== ALONE;
  const among = [browsed, listedTrials(), ranked].find((list) => list.includes(trial));
  const stepTo = (next) => next && (() => openTrial(next, among));
  const toggle = Object.assign(button("control.waiting", () => goTo({ beside: isPaired ? ALONE : "" }), "Side by side"), { ariaPressed: isPaired });
  const pair = !isPaired ? [trial] : partner.arm === "with" ? [partner, trial] : [trial, partner];
  const views = await Promise.all(pair.map((one) => trialView(one, one === trial)));
  return [
    dialogHeader(
      [trial.scenario.id, " ", make("span.soft", dotted(trial.scenario.skill, trial.agent))],
      trial.scenario.title,
      partner && toggle,
      isPaired && others.length > 1 && choice("Compare with", others.map((other) => [other.id, dotted(other.arm, `#${other.attempt}`, other.verdict)]), partner.id, (beside) => goTo({ beside })),
      isPaired && run.served && keyed("control.wide-only", "o", () => goTo({ trial: partner.id, beside: trial.id }), "Review the other"),
      stepButtons("trial", (step) => stepTo(among[among.indexOf(trial) + step])),
    ),
    isPaired && judgedPairView(judgedPair(trial.id, partner.id)),
    isPaired ? make("div.pair", views) : views[0],
  ].filter(Boolean);
}

function closeDialog() {
  goTo(NO_DIALOG);
}

/** Gives the focus to the button of the trial that was open last, or else to the list of trials. */
function restoreFocus(trialId) {
  const sections = [openedFrom, !trialId && reviewCard, search.closest("section")].filter(Boolean);
  const buttons = sections.flatMap((one) => [...one.querySelectorAll("button")]);
  (buttons.find((one) => one.dataset.trial === trialId) ?? buttons.find((one) => one.dataset.trial || one.dataset.key))?.focus();
  openedFrom = null;
}

/** Makes the dialog show what `place` names. */
async function showDialog() {
  const trial = trialsById.get(place.trial);
  const blindIndex = blindPairs[place.blind - 1] ? place.blind - 1 : null;
  const before = wanted;
  const own = trial || blindIndex !== null ? { trial: trial?.id, name: `${place.trial} ${place.beside} ${place.blind}` } : null;
  if (own?.name === before?.name) return;
  wanted = own;
  saveDraft?.();
  viewer.close();
  if (!own) {
    dialog.close();
    dialog.replaceChildren();
    keysAhead = [];
    restoreFocus(before.trial ?? null);
    return;
  }
  isLoading = true;
  dialog.ariaLabel = printable(trial ? `Trial ${trial.id}` : "Blind comparison");
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  const trouble = (error) => [dialogHeader("This cannot be shown"), make("div.trial", alertBox("fail", withCode(error.message)))];
  const nodes = await lastSave.then(() => (trial ? pairView(trial) : blindView(blindIndex))).catch(trouble);
  if (wanted !== own) return;
  dialog.replaceChildren(...nodes);
  dialog.focus();
  dialog.scrollTop = 0;
  isLoading = false;
  while (keysAhead.length > 0 && !isLoading) replayKey(keysAhead.shift());
}

const isShortcut = (event) => !(event.target.matches("select, input, textarea") || event.altKey || event.metaKey || event.ctrlKey);

/** Presses the control under `root` that has this key, and says whether there is one. */
function press(root, key) {
  const control = [...root.querySelectorAll("[data-key]")].find((one) => one.dataset.key === (KEY_ALIASES[key] ?? key));
  if (control?.matches("textarea")) control.focus();
  else control?.click();
  return Boolean(control);
}

/** Plays a key that was pressed while a trial was loading. */
function replayKey(key) {
  const box = document.activeElement;
  if (!box.matches("textarea")) return press(dialog, key);
  box.setRangeText(key.length === 1 ? key : "", box.value.length, box.value.length, "end");
  return box.oninput();
}

dialog.onkeydown = (event) => {
  const endsComment = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
  if (event.target.matches("textarea") && endsComment && !event.isComposing) dialog.focus({ preventScroll: true });
  else if (event.key === "Escape" && !event.isComposing) closeDialog();
  else if (!isShortcut(event)) return;
  else if (isLoading) keysAhead.push(event.key);
  else if (!press(dialog, event.key)) return;
  event.preventDefault();
};
viewer.onkeydown = (event) => {
  if (isShortcut(event) && press(viewer, event.key)) event.preventDefault();
};
dialog.onclose = () => {
  if (!dialog.open && wanted) closeDialog();
};
dialog.onclick = (event) => {
  const { left, right } = dialog.getBoundingClientRect();
  if (event.target === dialog && (event.clientX < left || event.clientX > right)) closeDialog();
};
