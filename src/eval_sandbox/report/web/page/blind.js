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

const choiceFor = (pair) => reviews.pairs.find(({ winner, loser }) => isPairOf([winner, loser], pair[0].id, pair[1].id));

function startBlind() {
  goTo({ ...NO_DIALOG, blind: String(Math.max(0, blindPairs.findIndex((pair) => !choiceFor(pair))) + 1) });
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
    make("div.pair", await Promise.all(pair.map((trial, side) => resultView({ ...trial, isBlind: true }, make("h3", "AB"[side]))))),
  ];
}
