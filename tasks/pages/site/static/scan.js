// The scan's screens, filters and columns. Each control only changes the address, and the table follows that.
import { changed, coded, decoded, follow, go, isSaved, link, value } from "address.js";
import { dataIn, element, isNumber, isPercent, rowsOf, text, words } from "cells.js";
import { showGallery } from "gallery.js";
import { showTable } from "tables.js";

const PAGE_ROWS = 50;
const FIELDS = ["q", "regime", "sector", "tradable"];
const plain = (phrase) => words(phrase).toLowerCase().replace(/\s+/g, " ").trim();
const listIn = (name) => value(name).split(",").filter(Boolean);

// Every term must open a word of the row. A label of several words is one term, so "trending up" cannot find UPS.
function search(rows, columns, query) {
  let rest = ` ${plain(query)} `;
  if (!rest.trim()) return rows;
  const labels = columns.filter((column) => column.form === "label").flatMap(({ name }) => rows.map((row) => row[name]));
  const phrases = [...new Set(labels)].filter(Boolean).map(plain).filter((label) => label.includes(" "));
  const terms = phrases.filter((phrase) => rest !== (rest = rest.replace(` ${phrase} `, " ")));
  terms.push(...rest.split(" ").filter(Boolean));
  const found = rows.filter((row) => {
    const details = [row.name, row.sector, row.industry].map((detail) => detail ?? "");
    const cells = [...details, ...columns.map((column) => text(column, row[column.name]))];
    const shown = ` ${plain(cells.join(" | "))}`;
    const split = shown.replace(/[-+^.(]/g, " ");
    return terms.every((term) => shown.includes(` ${term}`) || split.includes(` ${term}`));
  });
  const rank = ({ ticker }) => (plain(ticker) === plain(query) ? 0 : plain(ticker).startsWith(plain(query)) ? 1 : 2);
  return found.sort((a, b) => rank(a) - rank(b));
}

// A limit is column:low:high, in the figure's own scale as it is shown.
function limitsOf(byName) {
  return listIn("limits").flatMap((code) => {
    const [name, low = "", high = ""] = code.split(":").map(decoded);
    const column = byName.get(name);
    if (!column) return [];
    const [scale, unit] = isPercent(column) ? [100, "%"] : [1, ""];
    const holds = (row) =>
      row[name] !== null && (!low || row[name] >= low / scale) && (!high || row[name] <= high / scale);
    const sides = [low && `at least ${low}${unit}`, high && `at most ${high}${unit}`].filter(Boolean);
    return [{ code, name, holds, title: `${column.title} ${sides.join(", ")}` }];
  });
}

// `allowed` is a set of tickers, or null for all.
function narrowed(rows, limits, allowed) {
  const [regime, sector] = [value("regime"), value("sector")];
  const isInGroup = (row) => (!regime || row.regime === regime) && (!sector || row.sector === sector);
  return rows.filter((row) => isInGroup(row) && allowed?.has(row.ticker) !== false && limits.every(({ holds }) => holds(row)));
}

// A page that comes from another machine has no clipboard.
async function copy(node) {
  const [status, block] = node.children;
  const isCopied = await navigator.clipboard?.writeText(block.textContent).then(() => true, () => false);
  node.hidden = false;
  if (!isCopied) getSelection().selectAllChildren(block);
  status.textContent = `${isCopied ? "Copied. Paste it" : "Copy this"} into regimes.toml, under a name of your own.`;
}

export function scanWidget(node) {
  const { table, screens, tradable, where, chartsOnAPage } = dataIn(node);
  const find = (selector) => node.querySelector(selector);
  const everyone = rowsOf(table);
  const byTicker = new Map(everyone.map((row) => [row.ticker, row]));
  const byName = new Map(table.columns.map((column) => [column.name, column]));
  const [form, limitForm] = node.querySelectorAll("form");
  const tabs = [...find(".screens").children];
  const boxes = [...node.querySelectorAll(".chooser input")];
  const views = [...node.querySelectorAll(".views button")];
  const refine = (values, options) => go({ ...values, page: "" }, options);
  let names;

  // Only the server can narrow another screen by the typed condition.
  const choose = where ? (values) => location.assign(changed(values)) : go;
  for (const tab of tabs) tab.onclick = () => choose({ screen: tab.value, columns: "", sort: "", page: "" });
  for (const view of views) view.onclick = () => refine({ view: view.value });
  find(".copy")?.addEventListener("click", () => copy(find(".settings")));
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    const typed = target.type === "checkbox" ? (target.checked ? "yes" : "no") : target.value;
    // One search is one step back, and it brings its own order.
    if (target.name === "q") refine({ q: typed, sort: "" }, { replace: value("q") !== "" });
    else refine({ [target.name]: typed });
  };
  find(".chooser").onchange = ({ target }) => {
    go({ columns: (target.checked ? [...names, target.value] : names.filter((name) => name !== target.value)).map(coded).join() });
  };
  const figures = table.columns.filter(isNumber).sort((a, b) => a.title.localeCompare(b.title));
  limitForm.column.append(...figures.map((each) => new Option(each.title + (isPercent(each) ? ", %" : ""), each.name)));
  limitForm.onsubmit = (event) => {
    event.preventDefault();
    const { column, low, high } = limitForm.elements;
    if (!low.value && !high.value) return low.focus();
    refine({ limits: [...listIn("limits"), `${coded(column.value)}:${low.value}:${high.value}`].join() });
    low.value = high.value = "";
  };

  follow(node, ["screen", "columns", "limits", "view", ...FIELDS], () => {
    const tab = tabs.find((each) => each.value.toLowerCase() === value("screen").toLowerCase()) ?? tabs[0];
    const screen = screens[tab.value];
    const limits = limitsOf(byName);
    const chosen = value("columns") ? listIn("columns").map(decoded) : [...screen.columns, ...limits.map((limit) => limit.name)];
    names = [...new Set(["ticker", ...chosen])].filter((name) => byName.has(name));
    const columns = names.map((name) => byName.get(name));

    const isTradableOnly = (each) => (value("tradable") ? value("tradable") === "yes" : each.is_tradable_only);
    const allowedIn = (each) => (isTradableOnly(each) ? new Set(tradable) : null);
    const matchesOf = ({ tickers }) => tickers?.map((ticker) => byTicker.get(ticker)) ?? everyone;

    for (const each of tabs) {
      const count = narrowed(matchesOf(screens[each.value]), limits, allowedIn(screens[each.value])).length;
      each.querySelector(".count").textContent = screens[each.value].is_broken ? "!" : count.toLocaleString("en-US");
      each.querySelector(".count").hidden = where && each !== tab;
      each.ariaPressed = each === tab;
    }
    // On a phone the screens are one row, wider than the page.
    if (!find(".result").table) tab.parentNode.scrollLeft = tab.offsetLeft - tabs[0].offsetLeft;
    const isGallery = !isSaved && value("view") === "charts";
    for (const view of views) view.ariaPressed = Boolean(view.value) === isGallery;
    for (const remarks of node.querySelectorAll("[data-screen]")) remarks.hidden = remarks.dataset.screen !== tab.value;
    for (const box of boxes) box.checked = names.includes(box.value);
    for (const field of FIELDS.map((name) => form.elements[name]).filter(Boolean)) {
      if (field.type === "checkbox") field.checked = isTradableOnly(screen);
      else if (field.value !== value(field.name)) field.value = value(field.name);
    }
    find(".about b").textContent = screen.help;
    find(".about code").textContent = screen.condition ?? "";
    Object.assign(find(".backtest") ?? {}, { hidden: !screen.is_testable, href: link("/backtests", { screen: tab.value, where }) });
    const remove = (code) => () => refine({ limits: listIn("limits").filter((each) => each !== code).join() });
    find(".applied").replaceChildren(
      ...limits.map(({ code, title }) => element("button", { onclick: remove(code), title: "Remove" }, `${title} ✕`)),
    );

    const matches = matchesOf(screen);
    const rows = search(narrowed(matches, limits, allowedIn(screen)), columns, value("q"));
    const gallery = element("ul", { className: "gallery" });
    find(".key").hidden = !find(".result").classList.toggle("as-charts", isGallery && rows.length > 0);
    find(".csv").onclick = showTable(find(".result"), columns, rows, {
      size: isGallery ? chartsOnAPage : PAGE_ROWS,
      onPage: isGallery ? (shown) => showGallery(gallery, byName, shown) : null,
      keys: ["sort", "page"],
      empty: matches.length ? "No ticker passes these filters." : screen.is_broken ? screen.help : "Nothing matches on this day.",
      fileName: `${tab.value || "scan"}-${node.dataset.day}`,
    });
    if (isGallery) find(".dt-layout-table").after(gallery);
  });
}
