// The scan's screens, filters and columns. Each control only changes the address, and the table follows that.
import { changed, coded, decoded, follow, go, isSaved, link, tickerLink, value } from "address.js";
import { dataIn, element, isNumber, isPercent, rowsOf, text, words } from "cells.js";
import { showGallery } from "gallery.js";
import { matching, plain } from "search.js";
import { showTable } from "tables.js";

const PAGE_ROWS = 50;
const GROUPS = ["regime", "sector"];
const FIELDS = ["q", ...GROUPS, "tradable"];
const NAMED_ELSEWHERE = 6;
const listIn = (name) => value(name).split(",").filter(Boolean);

// Besides its keys, a ticker is found by its sector, its industry and the words on show.
// A label of several words is one term, so "trending up" cannot find UPS.
function search(directory, byTicker, columns, query) {
  const plainly = new Map();
  const once = (words) => plainly.get(words) ?? plainly.set(words, plain(words)).get(words);
  const shown = columns.filter((column) => !isNumber(column) && !["ticker", "name"].includes(column.name));
  const wordsOf = (row) => [row.sector, row.industry, ...shown.map((column) => text(column, row[column.name]))].filter(Boolean).map(once);
  const labels = shown.filter((column) => column.form === "label").flatMap(({ name }) => [...byTicker.values()].map((row) => row[name]));
  const phrases = [...new Set(labels)].filter(Boolean).map(plain);
  return matching(directory, query, ({ ticker }) => (byTicker.has(ticker) ? wordsOf(byTicker.get(ticker)) : []), phrases);
}

// Links to what the search found and the table does not show, each with the reason.
function elsewhere(entries, byTicker, why) {
  const links = entries.slice(0, NAMED_ELSEWHERE).flatMap(({ ticker, name }, place) => [
    place ? ", " : "Also in this home: ",
    element("a", { className: "ticker", href: tickerLink(ticker) }, ticker),
    ` ${name ?? byTicker.get(ticker)?.name ?? ""} `,
    element("span", { className: "note" }, `(${why(ticker)})`),
  ]);
  const rest = entries.length - NAMED_ELSEWHERE;
  return rest > 0 ? [...links, ` and ${rest.toLocaleString("en-US")} more`] : links;
}

// The address lists the columns that were added, and with a minus those taken away, so the choice suits any screen.
function columnNames(screen, limits) {
  const codes = listIn("columns");
  const sorted = decoded(value("sort").replace(/^-/, ""));
  const wanted = [...screen.columns, ...limits.map((limit) => limit.name), ...codes.filter((code) => code[0] !== "-").map(decoded), sorted];
  return [...new Set(["ticker", ...wanted.filter((name) => !codes.includes(`-${coded(name)}`))])];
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
  const { table, directory, labels, screens, tradable, where, chartsOnAPage } = dataIn(node);
  const find = (selector) => node.querySelector(selector);
  const everyone = rowsOf(table);
  const byTicker = new Map(everyone.map((row) => [row.ticker, row]));
  const known = rowsOf(directory);
  const byName = new Map(table.columns.map((column) => [column.name, column]));
  const [form, limitForm] = node.querySelectorAll("form");
  const tabs = [...find(".screens").children];
  const boxes = [...node.querySelectorAll(".chooser input")];
  const views = [...node.querySelectorAll(".views button")];
  const refine = (values, options) => go({ ...values, page: "" }, options);

  // Only the server can narrow another screen by the typed condition.
  const choose = where ? (values) => location.assign(changed(values)) : go;
  for (const tab of tabs) tab.onclick = () => choose({ screen: tab.value, page: "" });
  for (const view of views) view.onclick = () => refine({ view: view.value });
  find(".copy")?.addEventListener("click", () => copy(find(".settings")));
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    const typed = target.type === "checkbox" ? (target.checked ? "yes" : "no") : target.value;
    // One search is one step back.
    refine({ [target.name]: typed }, { replace: target.name === "q" && value("q") !== "" });
  };
  find(".chooser").onchange = ({ target }) => {
    const code = coded(target.value);
    const others = listIn("columns").filter((each) => each.replace(/^-/, "") !== code);
    go({ columns: [...others, target.checked ? code : `-${code}`].join() });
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
    const names = columnNames(screen, limits).filter((name) => byName.has(name));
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
      // An address can name a value that the list lacks.
      if (field.options && ![...field.options].some((each) => each.value === value(field.name))) field.add(new Option(value(field.name), value(field.name)));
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
    const query = value("q").trim();
    let rows = narrowed(matches, limits, allowedIn(screen));
    const found = query ? search(known, byTicker, columns, query) : [];
    const ranks = new Map(found.map(({ ticker, rank }) => [ticker, rank]));
    if (query) rows = rows.filter(({ ticker }) => ranks.has(ticker)).sort((a, b) => ranks.get(a.ticker) - ranks.get(b.ticker));
    function why(ticker) {
      if (!byTicker.has(ticker)) return "no label on this day";
      if (screen.tickers?.includes(ticker) === false) return where ? "does not meet the condition" : "not in this screen";
      return allowedIn(screen)?.has(ticker) === false ? "not tradable" : "left out by your filters";
    }
    const shown = new Set(rows.map((row) => row.ticker));
    find(".elsewhere").replaceChildren(...elsewhere(found.filter(({ ticker }) => !shown.has(ticker)), byTicker, why));
    function whyEmpty() {
      if (screen.is_broken) return screen.help;
      const absent = GROUPS.find((name) => value(name) && !everyone.some((row) => row[name] === value(name)));
      if (absent) return `No ticker has the ${absent} “${words(value(absent))}” on this day.`;
      if (!query) return matches.length ? "No ticker passes these filters." : "Nothing matches on this day.";
      if (found.length) return "Nothing in this list matches.";
      const isKnown = (word) => matching([{ symbols: [], names: labels.map(plain) }], word).length || search(known, byTicker, columns, word).length;
      const lacking = query.split(/[\s,;]+/).find((word) => plain(word) && !isKnown(word));
      return lacking ? `This home has no ticker or name like “${lacking}”.` : `No ticker matches “${query}” on this day.`;
    }
    const gallery = element("ul", { className: "gallery" });
    find(".key").hidden = !find(".result").classList.toggle("as-charts", isGallery && rows.length > 0);
    find(".csv").onclick = showTable(find(".result"), columns, rows, {
      size: isGallery ? chartsOnAPage : PAGE_ROWS,
      onPage: isGallery ? (inView) => showGallery(gallery, byName, inView) : null,
      keys: ["sort", "page"],
      empty: rows.length ? "" : whyEmpty(),
      fileName: `${tab.value || "scan"}-${node.dataset.day}`,
    });
    if (isGallery) find(".dt-layout-table").after(gallery);
  });
}
