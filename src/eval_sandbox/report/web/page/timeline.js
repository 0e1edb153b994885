// Draws a trial's timeline: what was said and done, in order, with each turn's tokens.

const GAPS = {
  calls: "Some tool calls were cut at a limit.",
  messages: "Some messages were cut at a limit.",
  "last-message": "The reply was cut at a limit.",
};
const SUBJECT_ARGUMENTS = ["command", "path", "pattern", "url", "query", "description"];

const brief = (text) => (text.length > 90 ? `${text.slice(0, 89)}…` : text);
const at = ({ turn, step }, source) => ({ source, turn, step });
const act = (...children) => make("div.soft.act", children);
const roughly = (event) => event.roughly && Object.assign(make("span.soft", " about here"), { title: "The evidence does not show its exact place." });

function actFold(summary, pairs) {
  const node = fold(false, summary, facts(pairs));
  node.classList.add("act");
  return node;
}

function callView(event) {
  const { call } = event;
  const args = new Map(call.args);
  const trouble = call.denied ? "denied" : call.blocked ? "blocked" : call.exit_code ? `exit ${call.exit_code}` : call.failed && "failed";
  const subject = args.get(SUBJECT_ARGUMENTS.find((name) => args.has(name))) ?? "";
  return actFold(
    [make("b", call.server && `${call.server}: `, quotable("span", at(event, "call"), call.tool)), trouble && chip("fail", trouble), make("code", brief(subject))],
    [
      ...call.args.map(([name, value]) => [name, quotable("pre", at(event, "call"), value)]),
      ["result", call.result && quotable("pre", at(event, "result"), call.result)],
    ],
  );
}

function mockView(event) {
  const { call } = event;
  const text = (value) => value && quotable("pre", at(event, "mock"), value);
  return actFold(
    [make("b", `mock ${call.mock}`), !call.matched && chip("fail", "no reply matched"), roughly(event), make("code", brief(call.line)), call.reply && make("span.soft", `→ ${brief(call.reply)}`)],
    [["call", text(`${call.mock} ${call.line}`)], ["input", text(call.input)], ["reply", call.reply === null ? soft("not recorded") : text(call.reply) || soft("empty")]],
  );
}

function promptView(event) {
  const speaker = event.speaker === "adversary" ? "Adversary" : "User";
  return make(`div.said.${event.speaker}`, soft(dotted(speaker, event.improvised && "improvised")), make("div.prose", event.text));
}

function saidView(event) {
  const text = event.text ? quotable("div.prose", at(event, "message"), event.text) : make("i.toned.dim", "No reply");
  return event.last || event.asked ? make("div.said.doer", soft(event.asked ? "Doer asks" : "Doer"), text) : make("div.said.doer.remark", text);
}

const turnTokens = ({ usage }) => (usage ? usage.input + usage.output : 0);

function endView(event, evidence) {
  const { usage } = event;
  const ends = evidence.events.filter((one) => one.type === "ended");
  const share = make("span");
  share.style.width = `${100 * turnTokens(event) / Math.max(1, ...ends.map(turnTokens))}%`;
  const tokens = usage && `${plural(turnTokens(event), "token")}: ${number(usage.input)} in${usage.cached ? ` (${number(usage.cached)} cached)` : ""}, ${number(usage.output)} out`;
  return [
    event.skills_refused.map((name) => act(chip("error", "skill refused"), ` ${name}`)),
    evidence.gaps.filter((gap) => gap.turn === event.turn && gap.cut).map((gap) => act(GAPS[gap.kind])),
    event.ending !== "completed" && act(chip(event.ending === "stopped" ? "plain" : "error", event.ending)),
    event.detail && make("pre.toned.error.act", event.detail),
    make("div.soft.turn-end", dotted(`Turn ${event.turn}`, event.seconds > 0 && `${event.seconds.toFixed(1)} s`, tokens || "tokens unknown"), usage && ends.length > 1 && make("span.meter", share)),
  ];
}

const EVENT_VIEWS = {
  prompted: promptView,
  said: saidView,
  called: callView,
  mockcalled: mockView,
  ended: endView,
  loaded: ({ load }) => act(chip(load.stray ? "error" : "waiting", load.stray ? "stray skill loaded" : "skill loaded"), ` ${load.skill}`),
  refused: (event) => act(chip("fail", "connection refused"), " ", quotable("code", at(event, "result"), `${event.connection.host}:${event.connection.port}`), roughly(event)),
};

/** One line for a row of reads or changes, which one command can make by the hundred. */
function fileEventsView(events) {
  const label = (event) => (event.type === "read" ? chip("plain", "read") : chip(event.op));
  const line = (event) => [label(event), " ", make("code", event.skill ? `${event.skill}/${event.path}` : event.path), roughly(event)];
  if (events.length <= 3) return events.map((event) => act(line(event)));
  const verb = events[0].type === "read" ? "read" : "changed";
  return make("details.act", make("summary.soft", `${plural(events.length, "file")} ${verb}`), events.map((event) => soft(line(event))));
}

function timelineView(evidence) {
  const { events } = evidence;
  const rows = [];
  for (const event of events) {
    if (!EVENT_VIEWS[event.type] && rows.at(-1)?.[0].type === event.type) rows.at(-1).push(event);
    else rows.push([event]);
  }
  const hasSteps = events[0]?.step !== events.at(-1)?.step;
  return events.length > 0 && make(
    "div.stack.timeline",
    !evidence.ordered && events.some((event) => event.type === "called") && soft("The order of messages among calls was not recorded."),
    evidence.gaps.some((gap) => gap.kind === "calls" && !gap.cut) && soft("This player's tool calls cannot all be seen."),
    rows.map((row, index) => [
      hasSteps && rows[index - 1]?.[0].step !== row[0].step && make("div.soft.bold", `Step ${row[0].step}`),
      EVENT_VIEWS[row[0].type]?.(row[0], evidence) ?? fileEventsView(row),
    ]),
  );
}
