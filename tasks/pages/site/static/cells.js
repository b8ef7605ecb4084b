// Values as they are shown. Everything is built as nodes, so that a user's text stays text.
import { tickerLink } from "address.js";

export const facts = JSON.parse(document.getElementById("facts").textContent);
export const dataIn = (node) => JSON.parse(node.querySelector("script").textContent);
export const words = (label) => label.replaceAll("_", " ");

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function numbers(digits, options = {}) {
  const fixed = digits === null ? {} : { minimumFractionDigits: digits, maximumFractionDigits: digits };
  const { format } = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...fixed, ...options });
  const scale = options.style === "percent" ? 100 : 1;
  // toFixed settles a near tie as the commands do, and Intl does not.
  const rounded = (number) => (digits === null ? number : (number * scale).toFixed(digits) / scale);
  return (number) => format(rounded(number)).replace("-", "−");
}

// Most figures come with one of Python's formats, such as "+z.1%".
function formatter(format) {
  const [, sign, digits, type] = format.match(/^(\+?)z,?\.(\d)(.)$/);
  return numbers(Number(digits), { style: type === "%" ? "percent" : "decimal", signDisplay: sign ? "exceptZero" : "negative" });
}

const [cents, pennies] = [numbers(2), numbers(null, { maximumSignificantDigits: 4 })];
const NUMBERS = {
  large: numbers(null, { notation: "compact", maximumSignificantDigits: 3 }),
  price: (price) => (Math.abs(price) < 1 ? pennies : cents)(price),
};

export const isNumber = (column) => column.format !== null || column.form in NUMBERS;
export const isPercent = (column) => column.format?.endsWith("%");

export function text(column, value) {
  if (value === null) return isNumber(column) ? "–" : "";
  if (isNumber(column)) return (NUMBERS[column.form] ??= formatter(column.format))(value);
  if (column.form === "flag") return value ? "yes" : "no";
  return column.form === "label" ? words(value) : String(value);
}

export function chip(state, help = "") {
  const node = element("span", { className: "chip", title: facts.labels?.[state] ?? help }, words(state));
  node.dataset.state = state;
  return node;
}

export function marks(row) {
  const chips = [
    row.is_stale && chip("stale", `No bar since ${row.price_date}: its label is carried, and it has no signals`),
    !row.is_stale && row.is_trading === false && chip("not_trading", "Its bars have no trades behind them"),
    row.doubt && chip(row.doubt, `Its bar of ${row.doubt_date} is in doubt, so its figures may be wrong`),
  ];
  return chips.filter(Boolean).flatMap((each) => [" ", each]);
}

export function cell(column, row) {
  const value = row[column.name];
  const shown = text(column, value);
  if (value === null) return element("span", { className: "note" }, shown);
  if (column.form === "label") return chip(value, column.help);
  if (column.form === "ticker" && !row.is_unlinked) {
    return element("span", {}, element("a", { className: "ticker", href: tickerLink(value) }, shown), ...marks(row));
  }
  const node = element("span", column.form === "text" ? { title: shown } : {}, shown);
  if (column.format?.startsWith("+")) node.className = { "+": "up", "−": "down" }[shown[0]] ?? "";
  if (column.form === "share") node.style.setProperty("--share", value);
  return node;
}

export function rowsOf({ values, height }) {
  const names = Object.keys(values);
  return Array.from({ length: height }, (_, row) => Object.fromEntries(names.map((name) => [name, values[name][row]])));
}

// A tooltip is out of reach of a finger or a keyboard, so the same words can be unfolded.
export function meanings(columns) {
  const entries = columns.flatMap((column) => [element("dt", {}, column.title), element("dd", {}, column.help)]);
  const list = element("dl", { className: "meanings" }, ...entries);
  return element("details", {}, element("summary", {}, "What these mean"), list);
}

export function showFigures(node, columns, row) {
  const figure = (column) =>
    element("div", { title: column.help }, element("dt", {}, column.title), element("dd", {}, row[column.name] === null ? "–" : cell(column, row)));
  node.replaceChildren(element("dl", { className: "figures" }, ...columns.map(figure)), meanings(columns));
}
