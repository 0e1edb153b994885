// The run's data: embedded in the page, or fetched from `aes review`.

const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

const WHOLE_TRIAL = "(trial)";
const VERDICTS = ["fail", "error", "warn", "ungraded", "pass"];
const run = embedded("run");
const trials = embedded("trials").map(([id, caseIndex, agent, arm, attempt, verdict, cause, score, reason]) => (
  { id, caseIndex, scenario: run.cases[caseIndex], agent, arm, attempt, verdict, cause, score, reason }
));
const trialsById = new Map(trials.map((trial) => [trial.id, trial]));
const cellKey = (caseIndex, agent) => `${caseIndex} ${agent}`;
const cells = groupBy(trials, (trial) => cellKey(trial.caseIndex, trial.agent));

const armName = ({ arm, scenario: { kind } }) => ({ with: `With the ${kind}`, without: `Without the ${kind}`, against: "With the other version" })[arm] ?? `Arm: ${arm}`;
const placeOf = (trial) => dotted(run.agents.length > 1 && trial.agent, run.arms.length > 1 && trial.arm, `#${trial.attempt}`);
const stepName = (step) => (step === WHOLE_TRIAL ? "" : step === "(preconditions)" ? "precondition" : `step ${step}`);
const inOtherArms = (trial) => cells.get(cellKey(trial.caseIndex, trial.agent)).filter((other) => other.arm !== trial.arm);

/** Sends a request to `aes review`. Throws an error whose message is for the reviewer. */
async function ask(path, query, options) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`${path}?${new URLSearchParams({ token, ...query })}`, options).catch(() => {
    throw new Error("`aes review` does not answer. Start it again, and open its new address.");
  });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const partName = (trial) => `${trial.isBlind ? "blind" : "trial"}-${trial.id}`;

/** Gives a trial's evidence, or `null` where the page has none. */
async function detailOf(trial) {
  if (trial.scenario.isHeldOut) return null;
  return run.served ? ask("/part", { name: partName(trial) }) : embedded(`trial-${trial.id}`);
}

/** Gives one of a trial's files as `previews.py` prepared it, or `null` if it is too large. */
async function contentOf(trial, file) {
  return run.served ? ask("/part", { name: `${partName(trial)}/${file.part}` }) : embedded(file.part);
}
