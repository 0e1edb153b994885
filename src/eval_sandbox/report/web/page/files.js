// Shows the files that a Doer made: in the trial, and at full size in the viewer.

const MOST_OPEN_FILES = 6;
const ZOOMS = [0.25, 0.5, 1, 2, 4, 8, 16, 32];
const DRAWN = /\.(png|jpe?g|gif|webp|svg|x?html?|md|markdown|[ct]sv|pdf|docx|xls[xm]|pptx|bmp|tiff?|avif)$/i;
const MARKDOWN_TAGS = new Set("p h1 h2 h3 h4 h5 h6 ul li blockquote hr br pre code em strong s table thead tbody tr th td".split(" "));
const viewer = document.getElementById("viewer");

const byteCount = (size) => (size < 10_000 ? plural(size, "byte") : size < 1e6 ? `${Math.round(size / 1e3)} KB` : `${(size / 1e6).toFixed(1)} MB`);

/** As an image, an SVG file runs no script and loads nothing. */
function imageAddress(content) {
  if (content?.kind === "svg") return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(content.text.toWellFormed())}`;
  return content?.kind === "image" ? `data:${content.type};base64,${content.bytes}` : null;
}

function imagesOf(file, content) {
  const pages = content.pages?.map((page, index) => [`data:image/png;base64,${page}`, `${file.path}, page ${index + 1}`]);
  const own = imageAddress(content);
  return (pages ?? (own ? [[own, file.path]] : [])).map(([src, name]) => {
    const image = Object.assign(make("img"), { src, alt: printable(name) });
    image.onerror = () => image.replaceWith(make("span.toned.warn", `${name} cannot be drawn: it is not a valid image.`));
    return image;
  });
}

function download(file, content) {
  const bytes = content.bytes === undefined ? content.text : Uint8Array.from(atob(content.bytes), (one) => one.charCodeAt(0));
  // With its real type, an agent's page could be opened with the report's origin.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(make("a"), { href, download: file.path.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function markdownView(node, beside) {
  if (typeof node === "string") return node;
  const [tag, ...rest] = node;
  const children = (nodes) => nodes.map((child) => markdownView(child, beside));
  if (tag === "link") return Object.assign(make("u", children(rest.slice(1))), { title: printable(rest[0]) });
  if (tag === "ol") return Object.assign(make("ol", children(rest.slice(1))), { start: rest[0] });
  if (tag !== "image") return make(MARKDOWN_TAGS.has(tag) ? tag : "span", children(rest));
  const missing = make("span.soft", "[image: ", children(rest.slice(1)), "]");
  beside(rest[0]).then(imageAddress).then((src) => src && missing.replaceWith(Object.assign(make("img"), { src, alt: missing.textContent })));
  return missing;
}

function sheetView([header = [], ...rows]) {
  const body = make("tbody");
  const more = paged(body, rows, 100, (row) => make("tr", row.map((cell) => make("td", cell))));
  return [make("div.scroll", make("table.sheet", make("thead", make("tr", header.map((cell) => make("th", cell)))), body)), more];
}

/** Draws a file that is more than an image or plain text. */
async function documentView(file, content, beside) {
  if (content.kind === "html") return agentPage(content.text, `${file.path}, without its scripts`, beside);
  if (content.rows) return sheetView(content.rows);
  return content.tree && quotable("div.markdown", { source: "file", path: file.path, step: file.step }, content.tree.map((node) => markdownView(node, beside)));
}

/** An SVG file need not have a width of its own. */
const widthOf = (image) => image.naturalWidth || 300;

async function openViewer(file, content, beside) {
  const images = imagesOf(file, content);
  const body = Object.assign(make("div"), { tabIndex: 0 });
  const level = make("span.soft", "fit");
  const zoom = (step) => {
    const now = images[0].width / widthOf(images[0]);
    const next = step > 0 ? ZOOMS.find((one) => one > now + 0.01) : ZOOMS.findLast((one) => one < now - 0.01);
    if (step && !next) return;
    body.firstChild.classList.toggle("fit", !step);
    for (const image of images) image.style.width = step ? `${widthOf(image) * next}px` : "";
    level.textContent = step ? `${next * 100}%` : "fit";
  };
  body.append(...make("div", images.length > 0 ? make("div.zoomed.fit", images) : await documentView(file, content, beside) || make("pre", content.text)).childNodes);
  viewer.replaceChildren(make("header.row", make("h2", file.path), make(
    "div.row.push",
    images.length > 0 && [level, keyed("control", "-", () => zoom(-1), "Zoom out"), keyed("control", "+", () => zoom(1), "Zoom in"), keyed("control", "0", () => zoom(0), "Fit")],
    button("control", () => download(file, content), "Download"),
    button("control", () => viewer.close(), "Close"),
  )), body);
  viewer.ariaLabel = printable(file.path);
  viewer.showModal();
  body.focus();
}

async function fileBody(file, content, beside) {
  const open = () => openViewer(file, content, beside);
  const pictures = imagesOf(file, content).map((image) => labelled(button("picture", open, image), `Zoom in on ${image.alt}`));
  const drawn = pictures.length > 0 ? pictures : await documentView(file, content, beside);
  const text = content.text !== undefined && quotable("pre", { source: "file", path: file.path, step: file.step }, content.text);
  return [
    content.kind !== "lost" && make(
      "div.row.file-tools",
      (drawn || text) && labelled(button("control", open, "Open"), `Open ${file.path}`),
      labelled(button("control", () => download(file, content), "Download"), `Download ${file.path}`),
    ),
    content.kind === "html" && soft("Its scripts, links and outside resources are off."),
    content.trouble && make("div.toned.warn", withCode(content.trouble)),
    drawn ? [drawn, text && make("details", make("summary.soft", "As text"), text)] : text,
  ];
}

/** Lists a trial's files. Each is loaded when it is first unfolded. `startsOpen` unfolds it at once. */
async function filesView(trial, files, startsOpen) {
  const addressOf = ({ path }) => new URL(`file:///${path.toWellFormed().replace(/[%?#]/g, encodeURIComponent)}`).href;
  const byAddress = new Map(files.map((file) => [addressOf(file), file]));
  const ranked = files.toSorted((one, other) => other.shown - one.shown || DRAWN.test(other.path) - DRAWN.test(one.path));
  const loading = [];
  const fileView = (file, index) => {
    if (file.left_out) return soft(make("code", file.path), ` was not kept: ${file.left_out}.`);
    const own = addressOf(file);
    const beside = async (address) => {
      const found = URL.canParse(address, own) && byAddress.get(new URL(address, own).href.replace(/[?#].*/, ""));
      return found?.digest ? contentOf(trial, found) : null;
    };
    const node = fold(false, [make("code", file.path), make("span.soft", dotted(byteCount(file.size), stepName(file.step))), file.shown && chip("plain", "for the Judge")]);
    const fill = async () => {
      node.ontoggle = null;
      const absent = () => soft(withCode(run.served ? "It is too large to show." : `It does not fit in this page. \`${run.reviewCommand}\` shows it.`));
      const body = await contentOf(trial, file).then((content) => (content ? fileBody(file, content, beside) : absent())).catch((error) => make("div.toned.fail", withCode(error.message)));
      node.lastChild.append(...make("div", body).childNodes);
    };
    node.classList.add("file");
    node.open = startsOpen(file, index) || (index < MOST_OPEN_FILES && (file.shown || DRAWN.test(file.path)));
    if (node.open) loading.push(fill());
    else node.ontoggle = fill;
    return node;
  };
  const list = make("div.stack");
  const more = paged(list, ranked, 100, fileView);
  await Promise.all(loading);
  return files.length > 0 && [list, more];
}
