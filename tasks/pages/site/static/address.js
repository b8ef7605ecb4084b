// The address holds the whole state. In the saved report, it is the part after the #.
export const isSaved = document.querySelector("template[data-path]") !== null;
const CONTROLS = "input, select, textarea";
// Tells a step that `go` takes from one through the browser's history.
const OWN_STEP = "own";

export function here() {
  return new URL(isSaved ? location.hash.slice(1) || "/" : location.href, "http://localhost");
}

export const value = (name) => here().searchParams.get(name) ?? "";

// A column can be a formula, with the very signs that part a list, part a limit and reverse an order.
export const coded = (name) => name.replace(/[%,:]|^-/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
export const decoded = (code) => code.replace(/%(25|2c|3a|2d)/g, (_, hex) => String.fromCharCode(parseInt(hex, 16)));

// This address with some values changed. An empty one is dropped.
export function changed(values, url = here()) {
  for (const [name, each] of Object.entries(values)) {
    if (each) url.searchParams.set(name, each);
    else url.searchParams.delete(name);
  }
  return (isSaved ? "#" : "") + url.pathname + url.search;
}

export function link(path, values = {}) {
  return changed({ date: value("date"), ...values }, new URL(path, "http://localhost"));
}

// How Scan shows its rows, which a search from the header keeps.
export const scanChoices = () => [...here().searchParams].filter(([name]) => ["sort", "columns", "view"].includes(name));

export const tickerLink = (ticker) => link(`/ticker/${encodeURIComponent(ticker)}`);

export function go(values, { replace = false } = {}) {
  const address = changed(values);
  if (address !== changed({})) history[replace ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate", { state: OWN_STEP }));
}

// The choices stay, but a zoom and a table's page belong to the day that is left. No date means the newest.
export function goToDay(date, values = {}) {
  const pages = [...here().searchParams.keys()].filter((name) => /(^|\.)page$/.test(name));
  location.assign(changed({ ...values, date, from: "", to: "", ...Object.fromEntries(pages.map((name) => [name, ""])) }));
}

// Back and Forward must not leave abandoned values above another answer. So the browser may remember none, each
// control returns to what the server wrote, and `follow` then sets those that go by the address.
export function forgetControls() {
  for (const control of document.querySelectorAll(CONTROLS)) control.autocomplete = "off";
}

addEventListener("pageshow", ({ persisted }) => persisted && dispatchEvent(new PopStateEvent("popstate")));
addEventListener("popstate", ({ state }) => {
  if (state === OWN_STEP) return;
  for (const control of document.querySelectorAll(CONTROLS)) {
    if (control.options) control.selectedIndex = Math.max([...control.options].findIndex((each) => each.defaultSelected), 0);
    else if (["checkbox", "radio"].includes(control.type)) control.checked = control.defaultChecked;
    else control.value = control.defaultValue;
  }
});

// Draws now, and again whenever one of these values changes, for as long as the node is on the page.
export function follow(node, names, draw) {
  const path = here().pathname;
  let drawn;
  function update(event) {
    if (!node.isConnected) return removeEventListener("popstate", update);
    const state = JSON.stringify(names.map(value));
    const wasReset = event?.state !== OWN_STEP && (node.matches(CONTROLS) || node.querySelector(CONTROLS));
    if ((state === drawn && !wasReset) || here().pathname !== path) return;
    drawn = state;
    draw();
  }
  addEventListener("popstate", update);
  update();
}
