// The address holds the whole state. In the saved report, it is the part after the #.
export const isSaved = document.querySelector("template[data-path]") !== null;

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

export const tickerLink = (ticker) => link(`/ticker/${encodeURIComponent(ticker)}`);

export function go(values, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", changed(values));
  dispatchEvent(new PopStateEvent("popstate"));
}

// Draws now, and again whenever one of these values changes, for as long as the node is on the page.
export function follow(node, names, draw) {
  const path = here().pathname;
  let drawn;
  function update() {
    if (!node.isConnected) return removeEventListener("popstate", update);
    const state = JSON.stringify(names.map(value));
    if (state === drawn || here().pathname !== path) return;
    drawn = state;
    draw();
  }
  addEventListener("popstate", update);
  update();
}
