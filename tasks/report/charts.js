// The charts. Plotly reads its labels as markup, so users' text goes through `plain`.
const REGIMES = ["trending_up", "mean_reverting", "sideways", "volatile", "trending_down"];
const CHARTED_LABELS = { regime: "", technical_signal: "signal ", market_regime: "macro " };
const INK = "#1b2430";
const GRID = "#e9ecf0";

const plain = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const byId = (id) => document.getElementById(id);

function colour(state) {
  const probe = document.body.appendChild(chip(state));
  const found = getComputedStyle(probe).getPropertyValue("--state");
  probe.remove();
  return found;
}

function draw(node, traces, layout) {
  const frame = {
    margin: { l: 8, r: 8, t: 6, b: 8 },
    font: { family: "system-ui, Arial, sans-serif", size: 12, color: INK },
    hovermode: "x unified",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    ...layout,
    xaxis: { automargin: true, showgrid: false, hoverformat: "%d %b %Y", ...layout.xaxis },
    yaxis: { automargin: true, gridcolor: GRID, fixedrange: true, ...layout.yaxis },
  };
  Plotly.react(node, traces, frame, { displayModeBar: false, responsive: true, showTips: false });
}

const holds = (values) => values.some((value) => value !== null);

function isEmpty(node, values, message) {
  if (!holds(values)) {
    Plotly.purge(node);
    node.textContent = message;
  } else if (node.classList.contains("empty")) node.textContent = "";
  return node.classList.toggle("empty", !holds(values));
}

function lastDays(series, days) {
  const first = series.date.findIndex((date) => date >= series.date.at(-1) - days);
  const cut = Object.fromEntries(Object.entries(series).map(([key, values]) => [key, values.slice(first)]));
  return { ...cut, x: cut.date.map(isoDate) };
}

// For each state, a tint behind the line and a solid strip below it, where the colours are easiest to tell apart.
function shading({ date, state }) {
  const outlines = new Map();
  let start = 0;
  state.forEach((current, index) => {
    if (current === state[index + 1]) return;
    const [from, to] = [date[start], date[index + 1] ?? date[index] + 1].map(isoDate);
    if (current) outlines.set(current, [...(outlines.get(current) ?? []), from, from, to, to, from, null]);
    start = index + 1;
  });
  const band = (name, x, top, opacity) => ({
    x, y: x.map((_, corner) => [0, top, top, 0, 0, null][corner % 6]), name, opacity,
    mode: "none", fill: "toself", fillcolor: colour(name), hoverinfo: "skip",
  });
  return [...outlines].flatMap(([name, x]) => [band(name, x, 1, 0.24), band(name, x, 0.06, 1)]);
}

function drawPrices(node, series) {
  if (!node || isEmpty(node, series.close, "No prices in this period.")) return;
  const closes = series.close.filter((close) => close !== null);
  const [low, high] = [Math.min(...closes), Math.max(...closes)];
  const isLog = high > 3 * low;
  const [bottom, top] = isLog ? [low, high].map(Math.log10) : [low, high];
  const span = top - bottom || 1;
  const line = {
    x: series.x, y: series.close, text: series.state.map((state) => words(state ?? "no label")), yaxis: "y2",
    mode: "lines", line: { color: INK, width: 1.4 }, hovertemplate: "%{y:,.6~r}, %{text}<extra></extra>",
  };
  draw(node, [...shading(series), line], {
    xaxis: { type: "date", range: [series.x[series.close.indexOf(closes[0])], isoDate(series.date.at(-1) + 1)] },
    yaxis: { range: [0, 1], visible: false },
    yaxis2: {
      overlaying: "y", side: "right", type: isLog ? "log" : "linear", tickmode: "auto", minorloglabels: "complete",
      range: [bottom - 0.12 * span, top + 0.04 * span],
      automargin: true, showgrid: false, zeroline: false, fixedrange: true,
    },
  });
}

function drawRates(node, series, lines, message) {
  if (isEmpty(node, lines.flatMap(([key]) => series[key]), message)) return;
  const traces = lines.map(([key, name, style]) => ({
    x: series.x, y: series[key], name, mode: "lines", hovertemplate: "%{y:.2f}", ...style,
  }));
  draw(node, traces, { showlegend: true, yaxis: { ticksuffix: "%", side: "right" } });
}

function drawBreadth(node, series) {
  if (isEmpty(node, series.date, "No ticker has a label yet.")) return;
  const traces = REGIMES.map((regime) => ({
    x: series.x, y: series[`${regime}_share`], name: words(regime), stackgroup: "all", mode: "lines",
    line: { width: 0, color: colour(regime) }, fillcolor: colour(regime), hovertemplate: "%{y:.0%}",
  }));
  draw(node, traces, { yaxis: { range: [0, 1], tickformat: ".0%", side: "right" } });
}

function drawSectors(node, sectors) {
  if (isEmpty(node, sectors.sector, "No ticker has a label yet.")) return;
  const places = sectors.sector.map((_, row) => row);
  const shortened = (name) => (name.length > 22 ? `${name.slice(0, 21)}…` : name);
  const traces = REGIMES.map((regime, column) => ({
    type: "heatmap", x0: column, dx: 1, y0: 0, dy: 1, z: sectors[`${regime}_share`].map((share) => [100 * share]),
    customdata: sectors.sector.map((name) => [plain(name)]), zmin: 0, zmax: 100, xgap: 2, ygap: 2,
    colorscale: [[0, "#f8f9fb"], [1, `${colour(regime)}a0`]], showscale: false, texttemplate: "%{z:.0f}",
    textfont: { size: 12, color: INK }, hovertemplate: `%{customdata}: %{z:.0f}% ${words(regime)}<extra></extra>`,
  }));
  node.style.height = `${50 + Math.min(Math.max(250 / places.length, 23), 50) * places.length}px`;
  draw(node, traces, {
    hovermode: "closest",
    xaxis: {
      side: "top", tickvals: REGIMES.map((_, column) => column), ticktext: REGIMES.map((name) => name.replace("_", "<br>")),
      ticks: "", zeroline: false, fixedrange: true, tickangle: 0, tickfont: { size: node.clientWidth < 480 ? 9 : 12 },
    },
    yaxis: {
      tickvals: places, ticktext: places.map((row) => `${plain(shortened(sectors.sector[row]))} (${sectors.tickers[row]}) `),
      autorange: "reversed", ticks: "", showgrid: false, zeroline: false,
    },
  });
}

function drawScores(node, outcome) {
  if (!node) return;
  const rows = data.scores.filter((row) => row.label in CHARTED_LABELS && row.return_evidence !== "too few");
  if (isEmpty(node, rows, "Nothing can be judged yet.")) return;
  const y = rows.map((row) => CHARTED_LABELS[row.label] + words(row.state));
  const points = (key) => rows.map((row) => (row[key] === null ? null : 100 * row[key]));
  const [x, high] = [points(`${outcome}_excess`), points(`${outcome}_high`)];
  const evidence = rows.map((row) => row[`${outcome}_evidence`]);
  const real = {
    x, y, text: evidence, mode: "markers", hovertemplate: "%{x:+.2f} points: %{text}<extra></extra>",
    error_x: { array: high.map((end, row) => end - x[row]), color: "#0072b2", width: 0 },
    marker: {
      size: 10, line: { color: "#0072b2", width: 2 },
      color: evidence.map((found) => (found === "no evidence" ? "#fff" : "#0072b2")),
    },
  };
  const walks = {
    x: points(`walk_${outcome}_excess`), y, mode: "markers", hovertemplate: "%{x:+.2f} on random walks<extra></extra>",
    marker: { symbol: "x-thin", size: 7, line: { color: "#d55e00", width: 1.5 } },
  };
  node.style.height = `${40 + 22 * rows.length}px`;
  draw(node, [real, walks], {
    hovermode: "closest",
    xaxis: { zerolinecolor: INK, showgrid: true, gridcolor: GRID, fixedrange: true, hoverformat: "" },
    yaxis: { type: "category", autorange: "reversed", showgrid: false, dtick: 1 },
  });
}

function drawHistory(chosen) {
  const days = Number(chosen.dataset.days);
  for (const button of byId("ranges").children) button.ariaPressed = button === chosen;
  const market = lastDays(data.market, days);
  const [blue, orange] = [{ line: { color: "#0072b2", width: 1.8 } }, { line: { color: "#d55e00", width: 1.4 } }];
  const area = { fill: "tozeroy", fillcolor: "#ccd2da", line: { color: "#7b8797", width: 1 } };
  const yields = [["yield_spread", "10-year less 2-year", area], ["yield_10y", "10-year", blue], ["yield_2y", "2-year", orange]];
  drawPrices(byId("spy"), market);
  drawRates(byId("yields"), market, yields, "No yields: they come from FRED's DGS2 and DGS10.");
  drawRates(
    byId("inflation"), market, [["cpi_yoy", "CPI, year on year", blue], ["pce_yoy", "PCE, year on year", orange]],
    "No inflation: it comes from FRED's CPIAUCSL and PCEPI.",
  );
  drawBreadth(byId("breadth-chart"), lastDays(data.breadth, days));
  document.querySelectorAll(".price").forEach((node, index) => drawPrices(node, lastDays(data.prices[index], days)));
}

function showCharts() {
  for (const button of byId("ranges").children) button.onclick = () => drawHistory(button);
  drawHistory(byId("ranges").children[1]);
  drawSectors(byId("sectors"), data.sectors);
  for (const outcome of ["return", "volatility"]) drawScores(byId(`${outcome}-scores`), outcome);
}
