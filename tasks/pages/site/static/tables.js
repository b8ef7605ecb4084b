// DataTables sorts, pages and saves. The address keeps the order and the page.
import { jQuery } from "datatables.js";
import { changed, coded, decoded, follow, go, value } from "address.js";
import { cell, dataIn, element, isNumber, meanings, rowsOf } from "cells.js";

const DataTable = jQuery.fn.dataTable;
const PHONE = matchMedia("(max-width: 600px)");

// Blanks go last either way. The rows come ranked, which a third click on a heading restores.
const blanksLast = (sign, compare) => (a, b) => (a === null) - (b === null) || (a === null ? 0 : sign * compare(a, b));
for (const [type, compare] of [["figure", (a, b) => a - b], ["words", new Intl.Collator("en").compare]]) {
  DataTable.type(type, { order: { asc: blanksLast(1, compare), desc: blanksLast(-1, compare) } });
}

// A spreadsheet would run text that opens like a formula.
const asData = (each) => (typeof each === "string" ? each.replace(/^[=+\-@\t\r]/, "'$&") : each ?? "");

function definition(column, isFirst) {
  return {
    data: (row, purpose) => (purpose === "display" ? cell(column, row) : row[column.name]),
    type: isNumber(column) ? "figure" : "words",
    className: `${column.form} ${isNumber(column) ? "figure" : ""}`,
    orderable: column.is_sortable !== false,
    cellType: isFirst ? "th" : "td",
    orderSequence: isNumber(column) ? ["desc", "asc", ""] : ["asc", "desc", ""],
    createdCell(node) {
      node.dataset.title = column.title;
      node.classList.toggle("long", column.form === "text" && /\S{12}/.test(node.textContent));
      if (column.form === "share") node.style.setProperty("--state", `var(--${column.name.replace(/_share$/, "")})`);
    },
  };
}

// On a phone, a table that is too wide folds each row onto several lines.
function fold(frame) {
  frame.classList.remove("folded");
  frame.classList.toggle("folded", PHONE.matches && frame.scrollWidth > frame.clientWidth);
}
PHONE.addEventListener("change", () => document.querySelectorAll(".dt-layout-table").forEach(fold));

// Next is at the foot, and the new page is read from its top. The keyboard goes there too.
function showTop(node) {
  if (node.getBoundingClientRect().top >= document.querySelector("header").offsetHeight) return;
  node.scrollIntoView();
  if (node.querySelector("thead").contains(document.activeElement)) return;
  node.tabIndex = -1;
  node.focus({ preventScroll: true });
}

// `keys` name the table's order and page in the address. `onPage` is given the rows in view, whenever those change.
// With a `total`, `rows` are one page of so many, and the server sorts and gives the others.
// Returns a function that saves its rows as CSV.
export function showTable(node, columns, rows, { size, keys: [sortKey, pageKey], empty = "", fileName = "", onPage, total }) {
  node.table?.destroy();
  const heads = columns.map((column) => element("th", { title: column.help, scope: "col" }, column.title));
  const grid = element("table", {}, element("thead", {}, element("tr", {}, ...heads)));
  node.replaceChildren(grid, meanings(columns));
  const isLong = (total ?? rows.length) > size;
  const exportOptions = {
    orthogonal: "export",
    format: { header: (_, index) => asData(columns[index].name), body: asData },
  };
  const table = (node.table = new DataTable(grid, {
    ...(total ? { serverSide: true, ajax: ({ draw }, reply) => reply({ draw, data: rows, recordsTotal: total, recordsFiltered: total }) } : { data: rows }),
    columns: columns.map((column, index) => definition(column, index === 0)),
    order: [],
    pageLength: size,
    drawCallback: () => fold(grid.closest(".dt-layout-table")),
    searching: false,
    autoWidth: false,
    orderMulti: false,
    layout: {
      topStart: null, topEnd: null,
      bottomStart: isLong || fileName ? "info" : null, bottomEnd: isLong ? { paging: { type: "simple" } } : null,
    },
    language: {
      emptyTable: empty, infoEmpty: "", info: "_START_ to _END_ of _TOTAL_",
      paginate: { previous: "Previous", next: "Next" },
    },
    buttons: fileName ? [{ extend: "csv", filename: fileName, exportOptions }] : [],
  }));
  let asked = 0;
  follow(grid, [sortKey, pageKey], async () => {
    if (total && asked++) {
      const turn = asked;
      grid.ariaBusy = true;
      const reply = await fetch(changed({ rows: node.id })).then((each) => each.json()).catch(() => null);
      if (turn !== asked) return;
      // The rest of the page is then of an earlier run, or the server has something to say.
      if (reply?.total !== total) return location.reload();
      [rows, grid.ariaBusy] = [rowsOf(reply), false];
    }
    const place = columns.findIndex((column) => column.name === decoded(value(sortKey).replace(/^-/, "")));
    const page = Math.min(Math.max(parseInt(value(pageKey)) || 1, 1), table.page.info().pages || 1) - 1;
    table.off("draw.address");
    table.order(place < 0 ? [] : [[place, value(sortKey).startsWith("-") ? "desc" : "asc"]]).draw();
    table.page(page).draw("page");
    onPage?.(table.rows({ page: "current" }).data().toArray());
    table.on("draw.address", () => {
      const [[sorted, way] = []] = table.order();
      const sort = way ? (way === "desc" ? "-" : "") + coded(columns[sorted].name) : "";
      go({ [sortKey]: sort, [pageKey]: table.page() ? table.page() + 1 : "" });
      showTop(node);
    });
  });
  return () => table.button(0).trigger();
}

export function tableWidget(node) {
  const spec = dataIn(node);
  const keys = [`${node.id}.sort`, `${node.id}.page`];
  showTable(node, spec.columns, rowsOf(spec), { size: Number(node.dataset.rows), keys, total: spec.total });
}
