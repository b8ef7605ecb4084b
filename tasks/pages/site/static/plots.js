// What every chart shares: the page's colours, and Plotly's frame.
import { dataIn } from "cells.js";

const dark = matchMedia("(prefers-color-scheme: dark)");

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function plot(node, traces, layout) {
  const axis = { gridcolor: colour("line"), zerolinecolor: colour("line"), linecolor: colour("line") };
  const frame = {
    font: { family: getComputedStyle(node).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("ink") } },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    showlegend: false,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, fixedrange: true, ...layout.yaxis },
  };
  return Plotly.react(node, traces, frame, { displayModeBar: false, responsive: true, showTips: false, showAxisRangeEntryBoxes: false, doubleClick: false });
}

export function followTheme(node, draw) {
  dark.addEventListener("change", () => node.isConnected && draw());
}

export function intervalsWidget(node) {
  const rows = dataIn(node);
  node.replaceChildren();
  node.style.height = `${40 + 24 * rows.name.length}px`;
  function draw() {
    const real = {
      x: rows.excess, y: rows.name, text: rows.evidence, mode: "markers", hovertemplate: "%{x:+.2%}: %{text}<extra></extra>",
      error_x: { array: rows.high.map((end, row) => end - rows.excess[row]), color: colour("up"), width: 0 },
      marker: {
        size: 10, line: { color: colour("up"), width: 2 }, color: rows.is_found.map((found) => colour(found ? "up" : "card")),
      },
    };
    const walks = {
      x: rows.walk, y: rows.name, mode: "markers", hovertemplate: "%{x:+.2%} on random walks<extra></extra>",
      marker: { symbol: "x-thin", size: 7, line: { color: colour("down"), width: 1.5 } },
    };
    plot(node, [real, walks], {
      margin: { l: 8, r: 8, t: 4, b: 28 },
      hovermode: "closest",
      xaxis: { zerolinecolor: colour("muted"), fixedrange: true, tickformat: "~%", nticks: 5, tickangle: 0 },
      yaxis: { type: "category", autorange: "reversed", showgrid: false, dtick: 1, automargin: true, ticksuffix: " " },
    });
  }
  followTheme(node, draw);
  draw();
}
