// The report's start. Its pages lie in templates, and the address after the # says which to show.
import { here, link, scanChoices, tickerLink } from "address.js";
import { dataIn, element, marks, rowsOf, showFigures, text, words } from "cells.js";
import { meantTicker } from "search.js";
import { main, start } from "widgets.js";

const pages = new Map([...document.querySelectorAll("template[data-path]")].map((page) => [page.dataset.path, page]));
const briefs = pages.has("/ticker") && dataIn(pages.get("/ticker").content);
const isKnown = (ticker) => Object.hasOwn(briefs.reasons, ticker);
const meant = (typed) => meantTicker(rowsOf(dataIn(pages.get("/scan").content).directory), typed);
let shown;

function fillBrief(ticker) {
  const { table } = dataIn(pages.get("/scan").content);
  const row = rowsOf(table).find((each) => each.ticker === ticker);
  const find = (selector) => main.querySelector(selector);
  const column = (name) => table.columns.find((each) => each.name === name);
  find("h1").append(ticker, " ", element("span", {}, row?.name ?? ""));
  find(".reason").append(isKnown(ticker) ? briefs.reasons[ticker] : "This report has no such ticker. Try the scan.");
  find(".headline").append(row ? words(row.regime) : "No label");
  if (!row) return find("#figures").parentNode.remove();
  find(".headline").dataset.state = row.regime;
  const day = element("span", { className: "note" }, `close of ${row.price_date}`);
  find(".quote").append(element("b", {}, text(column("close"), row.close)), day, ...marks(row));
  showFigures(find("#figures"), briefs.figures.map(column), row);
}

function show() {
  const path = decodeURIComponent(here().pathname);
  if (path === shown) return;
  shown = path;
  const isBrief = !pages.has(path) && path.startsWith("/ticker/");
  const asked = path.slice("/ticker/".length);
  if (isBrief && !isKnown(asked) && meant(asked)) return location.replace(tickerLink(meant(asked)));
  const page = pages.get(isBrief ? "/ticker" : path) ?? pages.get("/");
  main.querySelectorAll(".js-plotly-plot").forEach((chart) => Plotly.purge(chart));
  main.querySelectorAll("div").forEach((node) => node.table?.destroy());
  main.replaceChildren(page.content.cloneNode(true));
  if (isBrief) fillBrief(asked);
  document.title = `${isBrief ? asked : page.dataset.title} · Regimes`;
  for (const entry of document.querySelectorAll("nav a")) entry.ariaCurrent = entry.hash === `#${path}` ? "page" : null;
  start();
  scrollTo(0, 0);
}

document.getElementById("find").onsubmit = (event) => {
  event.preventDefault();
  const typed = event.target.q.value.trim();
  location.assign(meant(typed) ? tickerLink(meant(typed)) : link("/scan", { q: typed, ...Object.fromEntries(scanChoices()) }));
};
addEventListener("popstate", show);
show();
