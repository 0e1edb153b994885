// Small parts that all views share.
"use strict";

const GLYPHS = { pass: "✓", warn: "!", fail: "✕", error: "?", unknown: "?", skipped: "–", waiting: "…", ungraded: "•" };
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]/gu;

const number = (value) => value.toLocaleString("en");
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** As `model.text.printable`: control characters become visible escapes. */
function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0).toString(16);
    if (character === "\r") return "\\r";
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** The one way that text enters the page, always as a text node. `kind` is `tag.class.class`. */
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) node.append(child);
    else if (typeof child === "string" && child) node.append(printable(child));
  }
  return node;
}

function labelled(node, label) {
  node.title = node.ariaLabel = printable(label);
  return node;
}

function button(kind, onclick, ...children) {
  return Object.assign(make(`button.${kind}`, children), { type: "button", onclick });
}

/** A button that a key also presses, and that says so. */
function keyed(kind, key, onclick, ...children) {
  const node = button(kind, onclick, children, key && Object.assign(make("kbd", key), { ariaHidden: true }));
  if (key) node.dataset.key = node.ariaKeyShortcuts = key;
  return node;
}

function choice(label, options, chosen, onchange) {
  const select = make("select.control", options.map(([value, text]) => Object.assign(make("option", text), { value })));
  select.value = chosen;
  select.onchange = () => onchange(select.value);
  return labelled(select, label);
}

const chip = (tone, text = tone) => make(`span.chip.${tone}`, text);
const glyph = (verdict) => Object.assign(labelled(make(`span.mark.${verdict}`, GLYPHS[verdict]), verdict), { role: "img" });
const soft = (...children) => make("div.soft", children);
const withCode = (text) => text.split("`").map((piece, index) => (index % 2 ? make("code", piece) : piece));
const card = (title, note, ...children) => make("section.card.stack", make("div", make("h2", title), note && soft(note)), children);
const fold = (open, summary, ...body) => Object.assign(make("details.fold", make("summary", summary), make("div.stack", body)), { open });
const alertBox = (tone, title, ...lines) => make(`div.alert.${tone}`, make("strong", title), lines);

function facts(pairs) {
  return make("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => [make("dt", name), make("dd", value)]));
}

/** Fills `list` a page at a time, so that thousands of items cost nothing until they are asked for. */
function paged(list, items, first, render) {
  let shown = 0;
  const more = button("control", () => fill()[0].querySelector("button, summary")?.focus());
  function fill() {
    const nodes = items.slice(shown, shown += shown ? 100 : first).map(render);
    list.append(...nodes);
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    return nodes;
  }
  list.replaceChildren();
  fill();
  return more;
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (groups.has(name)) groups.get(name).push(item);
    else groups.set(name, [item]);
  }
  return groups;
}
