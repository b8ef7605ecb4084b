// One page of a scan's matches as small charts. They are plain SVG, and only that page's bars are fetched.
import { link, tickerLink } from "address.js";
import { cell, element } from "cells.js";

const LINES = ["mean_200", "mean_50", "close"];
const FIGURES = ["close", "return_1d", "regime"];

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, each] of Object.entries(attributes)) node.setAttribute(name, each);
  node.append(...children);
  return node;
}

// On a logarithmic scale. A short history takes only its part of the width.
function sketch(series, bars) {
  const prices = LINES.flatMap((name) => series[name]).filter(Boolean);
  const [low, high] = [Math.min(...prices), Math.max(...prices)];
  const height = (price) => (high > low ? (100 * Math.log(high / price)) / Math.log(high / low) : 50);
  const point = (price, bar, { length }) => (price ? `${bars - length + bar},${height(price).toFixed(1)}` : []);
  const lines = LINES.map((name) => shape("polyline", { class: name, points: series[name].flatMap(point).join(" ") }));
  return shape("svg", { viewBox: `0 -2 ${bars} 104`, preserveAspectRatio: "none" }, ...lines);
}

export async function showGallery(node, byName, rows) {
  const address = link("/closes", { tickers: JSON.stringify(rows.map((row) => row.ticker)) });
  if (node.address === address) return;
  node.address = address;
  const figure = (name, row) => cell(byName.get(name), row);
  const frames = rows.map(({ ticker }) => element("a", { href: tickerLink(ticker), ariaLabel: `Chart of ${ticker}`, tabIndex: -1 }));
  const card = (row, place) =>
    element(
      "li", {},
      element("p", {}, figure("ticker", row), element("span", { className: "note", title: row.name ?? "" }, row.name ?? "")),
      frames[place],
      element("p", {}, ...FIGURES.map((name) => figure(name, row))),
    );
  node.replaceChildren(...rows.map(card));
  if (!rows.length) return;
  const reply = await fetch(address).then((each) => each.json()).catch(() => null);
  frames.forEach((frame, place) => {
    const series = reply?.series[rows[place].ticker];
    frame.append(series ? sketch(series, reply.bars) : "The prices did not come. Reload the page.");
  });
}
