// Brings a page's widgets to life, and keeps the banner on its age true.
import { changed, forgetControls, goToDay } from "address.js";
import { dataIn, facts, rowsOf, showFigures } from "cells.js";
import { chartWidget, periodsWidget } from "charts.js";
import { pathsWidget } from "paths.js";
import { intervalsWidget } from "plots.js";
import { scanWidget } from "scan.js";
import { tableWidget } from "tables.js";

const CHECK_MS = 60_000;
// Charts come last, since some take the height that the rest leaves them.
const WIDGETS = {
  table: tableWidget,
  scan: scanWidget,
  periods: periodsWidget,
  figures(node) {
    const spec = dataIn(node);
    showFigures(node, spec.columns, rowsOf(spec)[0]);
  },
  day(form) {
    form.onsubmit = (event) => {
      event.preventDefault();
      goToDay(form.date.value >= form.dataset.newest ? "" : form.date.value);
    };
  },
  condition(box) {
    box.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      box.form.requestSubmit();
    };
  },
  where(form) {
    const ask = (where) => location.assign(changed({ where, page: "" }));
    form.onreset = () => ask("");
    form.onsubmit = (event) => {
      event.preventDefault();
      ask(form.where.value.trim());
    };
  },
  find(form) {
    form.onsubmit = (event) => {
      event.preventDefault();
      location.assign(`${changed({ q: form.q.value.trim(), "odd.page": "" })}#odd-bars`);
    };
  },
  grouping(link) {
    link.onclick = () => void (link.href = `${changed({ by: link.dataset.by, "rotation.page": "" })}#groups`);
  },
  // The charts' period and the tables' orders outlast a change of rules.
  rules(form) {
    form.onsubmit = (event) => {
      event.preventDefault();
      goToDay(form.date.value, Object.fromEntries(new FormData(form)));
    };
  },
  intervals: intervalsWidget,
  paths: pathsWidget,
  chart: chartWidget,
};

export const main = document.querySelector("main");

export function start() {
  for (const [kind, widget] of Object.entries(WIDGETS)) main.querySelectorAll(`[data-widget=${kind}]`).forEach(widget);
  forgetControls();
  main.dataset.ready = "";
}

// A sleeping tab's timers stop, so coming back to it counts too.
export function regularly(check) {
  setInterval(check, CHECK_MS);
  document.addEventListener("visibilitychange", check);
}

function checkAge() {
  if (Date.now() >= Date.parse(facts.expires_at)) document.getElementById("old").hidden = false;
}

checkAge();
regularly(checkAge);
document.querySelector("#past a")?.addEventListener("click", (event) => {
  event.preventDefault();
  goToDay("");
});
document.querySelector(".skip").onclick = () => main.focus();
