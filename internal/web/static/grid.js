// Rows of a table, each of which opens to show its whole values.

/** @import {Child} from "./dom.js" */
/** @import {Column, Row, Table} from "./shapes.js" */
import { h } from "./dom.js";
import { byteLength, clock } from "./format.js";
import { copyButton, facts, muted, scrollingTable } from "./parts.js";
import { searchLink } from "./route.js";

const longestCell = 48;

/** @param {Table} table */
export const blockColumn = ({ key }) => (key[0] === "chain_id" && ["block_number", "number"].includes(key[1]) ? key[1] : undefined);

/** @param {Column} column */
function classOf({ name, type, array }) {
  if (name === "block_time") return "wide";
  return !array && ["integer", "number", "bigint", "numeric"].includes(type) ? "number" : "";
}

/**
 * An event's own values come before where it was logged, which would fill a small screen.
 * @param {Table} table
 */
function shownColumns({ columns, chains }) {
  const last = columns.some(({ name }) => name === "tx_hash") ? ["tx_hash", "address", "log_index"] : [];
  return columns.filter(({ name }) => name !== "chain_id" || chains.length !== 1).sort((a, b) => last.indexOf(a.name) - last.indexOf(b.name));
}

/** @param {Column} column */
export const typeOf = ({ type, size, array }) => (size === 20 ? "address" : type + (size ?? "")) + (array ? "[]" : "");

/**
 * @param {Table} table
 * @param {(column: Column) => HTMLElement} [heading]
 */
export function grid(table, heading = (column) => h("th", {}, column.name)) {
  const columns = shownColumns(table);
  const headings = columns.map((column) => {
    const cell = heading(column);
    cell.className = classOf(column);
    cell.title = [typeOf(column), column.type === "time" && "in UTC", column.comment].filter(Boolean).join(", ");
    return cell;
  });
  const body = h("tbody", { class: "data" });
  /** @type {Map<string, HTMLElement[]> | undefined} */
  let shown;

  /**
   * Rows that are already there are left alone, and so stay open and selected.
   * @param {Row[]} rows
   */
  function show(rows) {
    const next = new Map(rows.map((row) => {
      const id = JSON.stringify(row);
      return [id, shown?.get(id) ?? lines(table, columns, row, shown !== undefined)];
    }));
    for (const [id, old] of shown ?? []) if (!next.has(id)) old.forEach((line) => line.remove());
    [...next.values()].flat().forEach((line, i) => body.children[i] === line || body.insertBefore(line, body.children[i] ?? null));
    shown = next;
  }
  return { element: scrollingTable(`Rows of ${table.name}`, [h("td"), ...headings], body), show };
}

/** @type {(table: Table, columns: Column[], row: Row, fresh: boolean) => HTMLElement[]} */
function lines(table, columns, row, fresh) {
  const whole = h("tr", { class: "whole", hidden: true });
  const opener = h("button", { class: "opener", "aria-label": "Whole row", "aria-expanded": "false", onclick: toggle });
  function toggle() {
    whole.hidden = !whole.hidden;
    opener.ariaExpanded = String(!whole.hidden);
    whole.replaceChildren(h("td", { colspan: columns.length + 1 }, h("div", {},
      facts(table.columns.map((column) => [column.name, value(table, column, row[column.name], true)])),
      copyButton("Copy as JSON", () => JSON.stringify(row, null, 2)))));
  }
  const cells = columns.map((column) => h("td", { class: classOf(column) }, value(table, column, row[column.name], false)));
  return [h("tr", { class: fresh && "fresh" }, h("td", {}, opener), cells), whole];
}

/** @type {(table: Table, column: Column, value: unknown, whole: boolean) => Child} */
function value(table, column, value, whole) {
  if (value === null) return muted("null");
  const text = typeof value === "string" && column.type !== "json" ? value : JSON.stringify(value);
  const single = !column.array;
  if (single && column.type === "time") return whole ? text : clock(text);
  if (single && column.type === "bytes" && [20, 32].includes(byteLength(text))) {
    return h("a", { href: searchLink(text), title: text }, whole ? text : `${text.slice(0, 8)}…${text.slice(-4)}`);
  }
  if (column.name === blockColumn(table)) return h("a", { href: searchLink(text) }, text);
  // Isolated, so that a mark of direction in it cannot reorder its neighbours.
  return h("bdi", {}, whole || text.length <= longestCell ? text : `${text.slice(0, longestCell)}…`);
}
