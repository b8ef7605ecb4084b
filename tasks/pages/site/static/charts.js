// Charts over time. Each is given only the days in view, so that its axes always fit its data.
import { follow, go, goToDay, value } from "address.js";
import { dataIn, words } from "cells.js";
import { colour, followTheme, plot } from "plots.js";

const DAY = 86_400_000;
const PERIODS = { "3m": 92, "1y": 366, "5y": 1827, all: Infinity };
// More candles than this are thinner than a pixel or two, so the closes are drawn as a line.
const MOST_CANDLES = 400;
// Fewer candles than this keep the whole height, which a distant mean would take from them.
const FEW_CANDLES = 150;
// The figures that a logarithmic axis may mark in each power of ten, the most first, and the height that a mark needs.
const LOG_STEPS = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]];
const TICK_PIXELS = 24;
const TOUCH = matchMedia("(pointer: coarse)");
const SCALES = {
  price: { tickformat: ",~r", hoverformat: ",.6~r" },
  level: { hoverformat: ".1f", nticks: 4 },
  number: { hoverformat: ".2f" },
  count: { hoverformat: ",.0f" },
  large: { exponentformat: "B", hoverformat: ",.0f", nticks: 3 },
  fraction: { tickformat: ".0%", hoverformat: ".1%" },
  percent: { ticksuffix: "%", hoverformat: ".2f" },
};

const period = (usual) => (Object.hasOwn(PERIODS, value("period")) ? value("period") : usual);
const iso = (time) => new Date(time).toISOString().slice(0, 16);
const halfDay = (date, side) => iso(Date.parse(date) + (side * DAY) / 2);

// The zoom, or else the period.
function inView(series, usual) {
  const times = series.date.map(Date.parse);
  const span = PERIODS[period(usual)] * DAY;
  const end = times.at(-1);
  const within = (from, to) => [times.findIndex((time) => time >= from), times.findLastIndex((time) => time <= to)];
  let [first, last] = within(Date.parse(value("from")), Date.parse(value("to")));
  if (first < 0 || last <= first) [first, last] = within(end - span, end);
  return Object.fromEntries(Object.entries(series).map(([name, values]) => [name, values.slice(first, last + 1)]));
}

// For each state, a tint behind the chart, and under prices a solid strip, where colours are easiest to tell apart.
function shading(dates, states, hasStrip) {
  const runs = new Map();
  let start = 0;
  states.forEach((state, index) => {
    if (state === states[index + 1]) return;
    const ends = [halfDay(dates[start], -1), dates[index + 1] ? halfDay(dates[index + 1], -1) : halfDay(dates[index], 1)];
    if (state) runs.set(state, [...(runs.get(state) ?? []), ends.map((end) => end.replace("T", "_"))]);
    start = index + 1;
  });
  const band = (state, top, opacity) => ({
    type: "path", yref: "paper", layer: "below", line: { width: 0 }, fillcolor: colour(state), opacity,
    path: runs.get(state).map(([from, to]) => `M${from},0L${from},${top}L${to},${top}L${to},0Z`).join(""),
  });
  return [...runs.keys()].flatMap((state) => [band(state, 1, 0.13), ...(hasStrip ? [band(state, 0.025, 1)] : [])]);
}

function trace({ column, name, kind, colour: tint }, view, width) {
  const color = colour(tint);
  const isDense = view.date.length > MOST_CANDLES;
  const line = { x: view.date, y: view[column], name, mode: "lines", line: { color, width: 1.5 } };
  const area = { ...line, fill: "tozeroy", fillcolor: `${color}55`, line: { color, width: 1 } };
  const candle = (side) => ({ line: { color: colour(side), width: 1 }, fillcolor: colour(side) });
  if (kind === "candles" && !isDense) {
    const { open, high, low, close } = view;
    const sides = { increasing: candle("up"), decreasing: candle("down") };
    // Between candles there is nothing to point at, so an unseen line answers for the nearest day.
    const customdata = open.map((_, day) => [open[day], high[day], low[day]]);
    const parts = ["open", "high", "low"].map((part, place) => `${part} %{customdata[${place}]:,.6~r}<br>`);
    const hovertemplate = `${parts.join("")}close %{y}<br>%{hovertext}<extra></extra>`;
    return [
      { type: "candlestick", x: view.date, open, high, low, close, hoverinfo: "skip", showlegend: false, ...sides },
      { ...line, opacity: 0, showlegend: false, customdata, hovertemplate },
    ];
  }
  if (kind === "marks") {
    const x = view.date.filter((_, day) => view[column][day]);
    const size = Math.max(3, Math.min(10, width / x.length / 2));
    return { x, y: x.map(() => 0.05), yaxis: "y2", name, mode: "markers", hoverinfo: "skip", marker: { symbol: "diamond", size, color } };
  }
  if (kind === "bars" && !isDense) return { type: "bar", x: view.date, y: view[column], name, marker: { color, line: { width: 0 } } };
  if (kind === "bars" || kind === "area") return area;
  if (kind === "stack") return { ...line, stackgroup: "all", fillcolor: `${color}cc`, line: { color, width: 0 } };
  if (kind === "limit") return { ...line, showlegend: false, line: { color: colour("muted"), width: 1, dash: "dot", shape: "hvh" } };
  return line;
}

function fitted({ low, high, close }, isLog) {
  const prices = [...low, ...high, ...close].filter((price) => price > 0).map(isLog ? Math.log10 : Number);
  const [least, most] = [Math.min(...prices), Math.max(...prices)];
  const margin = (most - least) * 0.06;
  return margin ? { autorange: false, range: [least - margin, most + margin] } : {};
}

// Plotly's own are 1 to 9 in each power of ten, however little room those have.
function logTicks(prices, height) {
  const powers = prices.filter((price) => price > 0).map(Math.log10);
  const [least, most] = [Math.min(...powers), Math.max(...powers)];
  const gap = ((most - least) * TICK_PIXELS) / height;
  const fits = (steps) => steps.every((step, place) => Math.log10((steps[place + 1] ?? 10) / step) >= gap);
  const [steps, ticks] = [LOG_STEPS.find(fits) ?? [1], []];
  for (let power = Math.floor(least) - 1; power <= most + 1; power += Math.max(Math.ceil(gap), 1)) {
    ticks.push(...steps.map((step) => step * 10 ** power));
  }
  return ticks;
}

function draw(node, chart, view) {
  const isCloseUp = chart.traces[0].kind === "candles" && view.date.length < FEW_CANDLES;
  const marks = chart.traces.find(({ kind }) => kind === "marks");
  const drawn = isCloseUp ? view.close : chart.traces.filter((each) => each !== marks).flatMap(({ column }) => view[column]).filter((each) => each !== null);
  const isEmpty = chart.traces.every(({ column, kind }) => kind === "limit" || view[column].every((each) => each === null));
  if (isEmpty || node.classList.contains("empty")) {
    Plotly.purge(node);
    node.textContent = !isEmpty ? "" : view.date.length ? chart.empty : "Nothing to draw in this period.";
  }
  if (node.classList.toggle("empty", isEmpty)) return;
  const traces = chart.traces.flatMap((each) => trace(each, view, node.clientWidth));
  const isPrice = chart.scale === "price";
  const shapes = chart.shade ? shading(view.date, view[chart.shade], isPrice) : [];
  // A mark's own tooltip would show on the days around it too.
  const said = (state, day) => [words(state ?? "no label"), view[marks?.column]?.[day]].filter(Boolean).join("<br>");
  if (chart.shade) traces.find((each) => each.y).hovertext = view[chart.shade].map(said);
  const hasLegend = chart.traces.filter((each) => each.kind !== "limit").length > 1;
  const isLog = isPrice && Math.max(...drawn) > 3 * Math.min(...drawn);
  const isStrip = node.classList.contains("short");
  const isNew = !node.on;
  plot(node, traces, {
    shapes,
    margin: { l: 4, r: 52, t: 6, b: isStrip ? 8 : 24 },
    showlegend: hasLegend,
    hovermode: "x unified",
    hoverdistance: 60,
    dragmode: TOUCH.matches ? false : "zoom",
    xaxis: {
      type: "date", range: [halfDay(view.date[0], -1), halfDay(view.date.at(-1), 1)], rangeslider: { visible: false },
      spikethickness: 1, spikecolor: colour("muted"), showticklabels: !isStrip, showgrid: false, hoverformat: "%a %-d %b %Y", automargin: true, tickangle: 0, nticks: node.clientWidth < 500 ? 5 : 8,
    },
    yaxis: {
      side: "right", ticklabelstandoff: 4, autorange: true, type: isLog ? "log" : "linear",
      ...SCALES[chart.scale], ...(isLog && { tickvals: logTicks(drawn, node.clientHeight - 90) }), ...(isCloseUp && fitted(view, isLog)),
    },
    ...(marks && { yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true } }),
  });
  if (isNew) listen(node);
}

function listen(node) {
  node.on("plotly_relayout", (change) => {
    const [from, to] = [0, 1].map((end) => change[`xaxis.range[${end}]`]?.slice(0, 10));
    if (from && to) go({ from, to });
  });
  // Two quick taps are two readings, and a finger cannot zoom.
  node.on("plotly_doubleclick", () => TOUCH.matches || go({ from: "", to: "" }));
  // Reading changes nothing. It only offers the day, on a button that no chart lies under.
  node.on("plotly_click", ({ points: [point] }) => {
    const date = point.x.slice(0, 10);
    const [, day, month, year] = new Date(date).toUTCString().split(" ");
    const offer = { hidden: false, textContent: `Go to\n${Number(day)} ${month} ${year}`, onclick: () => goToDay(date) };
    Object.assign(document.getElementById("read") ?? {}, offer);
  });
}

export function chartWidget(node) {
  const source = document.getElementById(node.dataset.source);
  const { series, charts, period: usual } = (source.parsed ??= dataIn(source));
  const redraw = () => draw(node, charts[node.id], inView(series, usual));
  follow(node, ["period", "from", "to"], redraw);
  followTheme(node, redraw);
}

export function periodsWidget(node) {
  for (const button of node.children) button.onclick = () => go({ period: button.value, from: "", to: "" });
  follow(node, ["period", "from"], () => {
    for (const button of node.children) button.ariaPressed = !value("from") && button.value === period(node.dataset.usual);
  });
}
