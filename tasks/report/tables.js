// The scan and the day's changes. Text reaches the page only as text nodes.
const PAGE_ROWS = 25;
const DAY_MS = 86400000;

const words = (label) => label.replaceAll("_", " ");
const isoDate = (days) => new Date(days * DAY_MS).toISOString().slice(0, 10);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function chip(state) {
  const node = element("span", { className: "chip" }, words(state));
  node.dataset.state = state;
  return node;
}

const signed = (value, decimals) => (value > 0 ? "+" : "") + value.toFixed(decimals);
const text = (title, show = String) => ({ title, show });
const wideOnly = (title) => ({ ...text(title), className: "wide-only" });
const figure = (title, show) => ({ title, show, className: "figure" });
const COLUMNS = {
  ticker: text("Ticker"),
  name: wideOnly("Name"),
  sector: wideOnly("Sector"),
  previous_regime: text("Was", chip),
  regime: text("Regime", chip),
  confirmed_regime: text("Confirmed", words),
  technical_signal: text("Signal", chip),
  technical_score: figure("Score", (value) => signed(value, 2)),
  conviction: figure("Conviction", (value) => value.toFixed(2)),
  macro_stance: text("Macro", words),
  rsi: figure("RSI", (value) => value.toFixed(0)),
  rsi_signal: text("RSI says", words),
  recent_return: figure("Recent return", (value) => `${signed(100 * value, 1)}%`),
  volatility: figure("Volatility", (value) => `${(100 * value).toFixed(0)}%`),
  adx: figure("ADX", (value) => value.toFixed(0)),
};

function cell(row, key) {
  const { show, className = "" } = COLUMNS[key];
  const node = element("td", { className }, row[key] === null ? "" : show(row[key]));
  if (key === "name" || key === "ticker") node.title = row.name ?? "";
  if (key === "ticker" && row.is_stale) {
    node.append(" ", element("span", { className: "flag", title: `Last bar ${isoDate(row.price_date)}` }, "stale"));
  }
  return node;
}

// Blanks go last in either direction.
function byColumn(key, direction) {
  return ({ [key]: first }, { [key]: second }) => {
    if (first === null || second === null) return (first === null) - (second === null);
    return direction * (typeof first === "string" ? first.localeCompare(second) : first - second);
  };
}

function showTable(section, rows, wanted) {
  const keys = wanted.filter((key) => rows.some((row) => row[key] !== null));
  const [search, more, count] = ["input", ".more", ".count"].map((selector) => section.querySelector(selector));
  const body = element("tbody", {});
  let limit = PAGE_ROWS;

  function fill() {
    const terms = words(search?.value ?? "").toLowerCase().split(/\s+/);
    const found = rows.filter((row) => terms.every((term) => row.searched.includes(term)));
    const shown = found.slice(0, limit);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...keys.map((key) => cell(row, key)))));
    count.textContent = found.length ? `Showing ${shown.length} of ${found.length}.` : "None.";
    more.hidden = shown.length === found.length;
  }

  const heads = keys.map((key) => {
    const { title, className = "" } = COLUMNS[key];
    const head = element("th", { className }, element("button", {}, title));
    if (key === "conviction") head.ariaSort = "descending";
    head.onclick = () => {
      const isRising = head.ariaSort ? head.ariaSort === "descending" : className !== "figure";
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = isRising ? "ascending" : "descending";
      rows.sort(byColumn(key, isRising ? 1 : -1));
      fill();
    };
    return head;
  });
  section.querySelector("table").append(element("thead", {}, element("tr", {}, ...heads)), body);
  search?.addEventListener("input", fill);
  more.onclick = () => {
    limit *= 4;
    fill();
  };
  fill();
}

function showTables() {
  const rows = data.scan.ticker.map((_, index) => {
    const row = Object.fromEntries(Object.entries(data.scan).map(([key, values]) => [key, values[index]]));
    const searched = [row.ticker, row.name, row.sector, row.regime, row.technical_signal, row.rsi_signal];
    return { ...row, searched: words([...searched, row.is_stale ? "stale" : ""].join(" ")).toLowerCase() };
  });
  const keys = Object.keys(COLUMNS);
  const changed = rows.filter((row) => row.previous_regime);
  showTable(document.getElementById("changes"), changed, keys.slice(0, keys.indexOf("macro_stance")));
  showTable(document.getElementById("scan"), rows, keys.filter((key) => key !== "previous_regime"));
}
