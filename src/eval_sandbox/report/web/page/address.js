// Keeps the reader's place in the address, as `#TRIAL?beside=TRIAL&verdict=fail`, for links, reloads and Back.

const NO_FILTER = { verdict: "", cause: "", arm: "", text: "", cell: "" };
const NO_DIALOG = { trial: "", beside: "", blind: "" };
const place = { ...NO_FILTER, ...NO_DIALOG };
const hasDialog = () => Boolean(place.trial || place.blind);
let showPlace;
let addressHasDialog = false;
let isGoingBack = false;

function readAddress() {
  const [, trial, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const given = new URLSearchParams(query);
  for (const key of Object.keys(place)) place[key] = given.get(key) ?? "";
  place.trial = new URLSearchParams(`id=${trial.replaceAll("+", "%2B")}`).get("id");
  if (!trialsById.has(place.trial)) place.trial = "";
  addressHasDialog = hasDialog();
}

/** Opening a dialog adds a step to the history, and closing it takes that step back. */
function writeAddress() {
  if (isGoingBack) return;
  const { trial, ...others } = place;
  const query = new URLSearchParams(Object.entries(others).filter(([, value]) => value)).toString();
  const address = location.href.split("#")[0] + (trial || query ? `#${trial}${query && "?"}${query}` : "");
  if (hasDialog() && !addressHasDialog) {
    history.pushState({ opened: true }, "", address);
  } else if (!hasDialog() && history.state?.opened) {
    isGoingBack = true;
    history.back();
  } else {
    history.replaceState(history.state, "", address);
  }
  addressHasDialog = hasDialog();
}

function goTo(changes) {
  Object.assign(place, changes);
  showPlace();
  writeAddress();
}

function followAddress(show) {
  showPlace = show;
  window.onpopstate = () => {
    if (isGoingBack) {
      // Our own step back has arrived. What the reader did meanwhile goes into the address.
      isGoingBack = false;
      writeAddress();
    } else {
      readAddress();
      show();
    }
  };
  readAddress();
  show();
}
