// What the benchmark did after each day like the one shown. Pointing at a row of their table picks out its path.
import { isSaved } from "address.js";
import { dataIn } from "cells.js";
import { colour, followTheme, plot } from "plots.js";

export function pathsWidget(node) {
  const paths = dataIn(node);
  node.replaceChildren();
  function draw(picked) {
    const line = ({ name, returns, is_close: isClose }) => {
      const [color, width] = name === picked ? ["up", 3] : isClose === null ? ["ink", 2.5] : ["neutral", 1.2];
      return {
        y: returns, name, mode: "lines", line: { color: colour(color), width, dash: isClose === false ? "dot" : "solid" },
        hovertemplate: `${name}: %{y:+.1%} after %{x} bars<extra></extra>`,
      };
    };
    plot(node, paths.map(line), {
      margin: { l: 4, r: 52, t: 6, b: 40 },
      hovermode: "closest",
      dragmode: false,
      xaxis: { title: { text: "Bars after the next close", standoff: 6 }, dtick: 21, zeroline: false, fixedrange: true },
      yaxis: { side: "right", ticklabelstandoff: 4, tickformat: "~%", zerolinecolor: colour("muted") },
    });
  }
  for (const row of node.closest("section").querySelectorAll("[data-similar]")) {
    row.onpointerenter = () => draw(row.dataset.similar);
    // A saved report has no other day's page, so its link zooms the benchmark's chart.
    if (isSaved) row.querySelector("a").onclick = () => scrollTo(0, 0);
  }
  followTheme(node, draw);
  draw();
}
