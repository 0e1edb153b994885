// Compares two arms' results as A and B, with nothing in view or in the address that tells the arm.

/** FNV-1a, mixed once more. It fixes the sides of a pair, so that a reload shows the same A and B. */
function scramble(text) {
  let hash = 0x811c9dc5;
  for (const character of run.id + text) hash = Math.imul(hash ^ character.codePointAt(0), 0x01000193);
  return Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) >>> 0;
}

const canCompare = (trial) => trial.verdict !== "error" && !trial.scenario.isHeldOut;
const blindPairs = (run.served ? trials : []).filter((trial) => trial.arm === "with" && canCompare(trial))
  .flatMap((trial) => inOtherArms(trial).filter((other) => other.attempt === trial.attempt && canCompare(other)).map((other) => [trial, other]))
  .map((pair) => pair.toSorted((one, other) => scramble(one.id) - scramble(other.id)));

const choiceFor = (pair) => reviews.pairs.find(({ winner, loser }) => pair.every(({ id }) => id === winner || id === loser));

function startBlind() {
  goTo({ ...NO_DIALOG, blind: String(Math.max(0, blindPairs.findIndex((pair) => !choiceFor(pair))) + 1) });
}

/** Shows what the user would have got. Calls, loads and verdicts would tell the arm. */
async function blindSide(trial, letter) {
  const { events = [], files = [] } = (await detailOf(trial))?.evidence ?? {};
  const name = trial.scenario.subject?.replace(/[^\p{L}\p{N}]/gu, ".");
  const mention = name && new RegExp(`(?<![\\p{L}\\p{N}])${name}(?![\\p{L}\\p{N}])`, "giu");
  const unnamed = (event) => ({ ...event, text: mention ? event.text.replace(mention, "…") : event.text });
  const seen = events.filter((event) => event.type === "prompted" || event.last || event.asked).map(unnamed);
  return make(
    "article.trial.stack",
    make("h3", letter),
    section("Conversation", seen.map((event) => EVENT_VIEWS[event.type](event))),
    section("Outputs", await filesView(trial, files.map((file) => ({ ...file, shown: false })), (_, index) => index < MOST_OPEN_FILES)),
  );
}

async function blindView(index) {
  const pair = blindPairs[index];
  const chosen = choiceFor(pair);
  const status = saveStatus();
  const turnTo = (next) => goTo({ blind: blindPairs[next] ? String(next + 1) : "" });
  const comment = commentBox(chosen?.comment, "c", (text) => {
    if (choiceFor(pair)) save({ pairs: [{ ...choiceFor(pair), comment: text }] }, status);
    else status.textContent = "The comment is saved with your choice.";
  });
  const option = (key, text, [winner, loser], tie) => {
    const choose = async () => {
      if (await save({ pairs: [{ winner: winner.id, loser: loser.id, tie, comment: comment.value }] }, status) && blindPairs[place.blind - 1] === pair) turnTo(index + 1);
    };
    return Object.assign(keyed("control.waiting", key, choose, text), { ariaPressed: chosen?.tie === tie && (tie || chosen.winner === winner.id) });
  };
  const { scenario, agent } = pair[0];
  return [
    dialogHeader(
      ["Which is better? ", make("span.soft", dotted(`pair ${index + 1} of ${blindPairs.length}`, scenario.id, run.agents.length > 1 && agent))],
      scenario.title,
      stepButtons("pair", (step) => blindPairs[index + step] && (() => turnTo(index + step))),
    ),
    make("div.stack.blind", make("div.row", option("a", "A is better", pair, false), option("t", "Tie", pair, true), option("b", "B is better", pair.toReversed(), false), status), comment),
    make("div.pair", await Promise.all([blindSide(pair[0], "A"), blindSide(pair[1], "B")])),
  ];
}
