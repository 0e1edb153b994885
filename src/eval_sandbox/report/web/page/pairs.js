// The Judge's blind comparisons, under `--pairwise`.

const PAIR_RESULTS = { loss: ["fail", "lost"], null: ["error", "not judged"], tie: ["plain", "tied"], win: ["pass", "won"] };

const isPairOf = (ids, ...others) => others.every((id) => ids.includes(id));
const judgedPair = (...ids) => run.pairs.find((pair) => isPairOf(ids, pair.ours, pair.theirs));
const pairChip = ({ result }) => chip(PAIR_RESULTS[result][0], `Judge: with ${PAIR_RESULTS[result][1]}`);

function judgedPairView(pair) {
  return pair && make("div.stack.blind", make("div", pairChip(pair)), pair.reasons.map((reason) => soft(withCode(reason))));
}

function pairsView() {
  const rank = (pair) => Object.keys(PAIR_RESULTS).indexOf(String(pair.result));
  const pairs = run.pairs.filter((pair) => trialsById.has(pair.ours)).toSorted((one, other) => rank(one) - rank(other));
  const list = make("div.stack");
  const more = paged(list, pairs, 5, (pair) => {
    const trial = trialsById.get(pair.ours);
    const open = button("link.bold", () => goTo({ trial: pair.ours, beside: pair.theirs }), trial.scenario.id);
    return make("div.reviewed", make("div.row", open, make("span.soft", dotted(trial.scenario.skill, placeOf(trial))), pairChip(pair)), soft(withCode(pair.reasons[0] ?? "")));
  });
  return pairs.length > 0 && card("Blind pairs", "The Judge saw each pair in both orders. Losses come first.", list, more);
}
