// Finds the Judge's quotes in a trial's evidence, and marks them.

/** Text in which quotes are looked for. `where` holds a stored passage's `source`, and its `turn` or `path`. */
function quotable(kind, where, ...children) {
  return Object.assign(make(`${kind}.quotable`, children), { where });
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

/** Marks a passage where the evidence has it, and gives its marks. */
function markPassage(blocks, step, { source, turn, path, text }) {
  const fit = ({ where }) => 4 * (where.source === source) + 2 * (where.turn === turn || where.path === path) + (where.step === step);
  const likeliest = blocks.toSorted((one, other) => fit(other) - fit(one));
  const markText = (wanted) => {
    const quote = printable(wanted).replace(/\s/g, "");
    for (const block of quote ? likeliest : []) {
      const found = markIn(block, quote);
      if (found) return found;
    }
    return null;
  };
  // The page splits a call into its arguments, and sets a diff's signs and removed lines apart.
  const markLine = (line) => markText(line) ?? markText(line.replace(/^[-+]|^[\w-]+: /, ""));
  return [markText(text) ?? text.split(/\n|…/).map(markLine)].flat().filter(Boolean);
}

/** Marks each passage of a criterion's quote under `root`, and gives the first mark. */
function markQuote(root, { mark, step, text }) {
  const blocks = [...root.querySelectorAll(".quotable")];
  const passages = mark.passages.length > 0 ? mark.passages : [{ source: "", turn: null, path: null, text: mark.quote }];
  const marks = passages.flatMap((passage) => markPassage(blocks, step, passage));
  for (const one of marks) {
    Object.assign(one, { tabIndex: -1, title: printable(`Quoted for: ${text}`) });
    for (let node = one; (node = node.parentNode.closest("details")); ) node.open = true;
  }
  return marks[0];
}

function jumpTo(mark) {
  for (let node = mark; (node = node.parentNode.closest("details")); ) node.open = true;
  mark.focus();
}
