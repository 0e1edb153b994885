// Shows an agent's HTML so that it can run no script, read nothing and make no request.
//
// The frame's empty `sandbox` stops scripts, forms and pop-ups, and gives it an origin of its own.
// The frame inherits the report's policy, which refuses every load and every navigation.
// Browsers also connect ahead of time, outside that policy, so whatever names an address is removed.

const REMOVED_TAGS = ["script", "link", "meta", "base", "iframe", "frame", "object", "embed", "template"];
const ADDRESS_ATTRIBUTES = ["href", "src", "srcset", "action", "formaction", "ping", "poster", "background"];

/** `beside(address)` gives the content of another of the trial's files, if the address names one. */
async function agentPage(html, title, beside) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const link of page.querySelectorAll("link[rel~=stylesheet i][href]")) {
    const sheet = await beside(link.getAttribute("href"));
    if (sheet?.text) link.replaceWith(Object.assign(page.createElement("style"), { textContent: sheet.text }));
  }
  for (const image of page.querySelectorAll("img[src]")) {
    const address = imageAddress(await beside(image.getAttribute("src")));
    if (address) image.setAttribute("src", address);
  }
  for (const node of page.querySelectorAll(`${REMOVED_TAGS}, [attributeName$=href i]`)) Element.prototype.remove.call(node);
  for (const node of page.querySelectorAll("*")) dropAddresses(node);
  // Markup can read differently when it is parsed again, but no tag's name can be disguised.
  const markup = page.documentElement.outerHTML.replace(new RegExp(`<(?=(${REMOVED_TAGS.join("|")})[\\s/>])`, "gi"), "&lt;");
  const frame = labelled(make("iframe"), title);
  frame.setAttribute("sandbox", "");
  frame.srcdoc = (page.doctype ? "<!doctype html>" : "") + markup;
  return frame;
}

function dropAddresses(node) {
  // A form's fields can hide the form's own methods.
  const { getAttributeNames, getAttribute, setAttribute, removeAttribute, matches } = Element.prototype;
  for (const name of getAttributeNames.call(node).filter((one) => ADDRESS_ATTRIBUTES.includes(one.split(":").at(-1)))) {
    const address = getAttribute.call(node, name);
    if (matches.call(node, "a, area")) setAttribute.call(node, name, `about:srcdoc${address.startsWith("#") ? address : "#"}`);
    else if (!/^(#|data:)/.test(address) || name === "srcset") removeAttribute.call(node, name);
  }
}
