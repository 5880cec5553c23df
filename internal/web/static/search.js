// Looks a block, a hash, an address or a name up in each table that has an index for it.

/** @import {Page} from "./route.js" */
/** @import {Row, RowPage, Table} from "./shapes.js" */
import { get, getOpenAPI, getTables, tablePath } from "./client.js";
import { fill, h } from "./dom.js";
import { addressCard, nameCards } from "./ens.js";
import { filterName } from "./filters.js";
import { byteLength, counted } from "./format.js";
import { blockColumn, grid } from "./grid.js";
import { card, empty, muted, notice, problem } from "./parts.js";
import { fragment, withQuery } from "./route.js";

/**
 * @typedef {object} Lookup
 * @property {Table} table
 * @property {Record<string, string>} filter
 * @property {string} by the columns, in words
 * @property {(row: Row) => boolean} [test] if set, the newest rows are read and tested, since no index serves the filter
 */

const rowsShown = "5";
const lookupsAtOnce = 3;

/** @type {Page} */
export async function searchPage({ params }, signal) {
  const text = params.get("q")?.trim() ?? "";
  const [tables, api] = await Promise.all([getTables(signal), getOpenAPI(signal)]);
  /** @type {(kind: string, subject: string, ...children: import("./dom.js").Child[]) => HTMLElement} */
  const page = (kind, subject, ...children) =>
    h("div", { class: "stack narrow" }, h("h1", { class: "subject" }, muted(`${kind} `), h("bdi", {}, subject)), ...children);

  if (/^#?\d[\d,_]{0,17}$/.test(text)) {
    const number = text.replace(/\D/g, "");
    return page("Block", number, results(tables.flatMap((table) => byBlock(table, number)), tables, signal));
  }
  const hex = text.toLowerCase().replace(/^(0x)?/, "0x");
  if (/^0x[0-9a-f]{64}$/.test(hex)) return page("Hash", hex, results(tables.flatMap((table) => byBytes(table, hex)), tables, signal));
  if (/^0x[0-9a-f]{40}$/.test(hex)) {
    const lookups = tables.flatMap((table) => [...byBytes(table, hex), ...byEmitter(table, hex)]);
    return page("Address", hex, addressCard(hex, api, signal), results(lookups, tables, signal));
  }
  if (/^0x[0-9a-f]*$/i.test(text)) {
    return page("Search", text, empty(`That is ${counted(text.length - 2, "hex digit")}`, "An address has 40, and a hash has 64."));
  }
  if (text && api.paths["/api/whois/{name}"]) return page("Name", text, await nameCards(text, signal).catch(problem));
  return page("Search", text, text.includes(".")
    ? empty("ENS is not indexed here", "To look names up, add ", h("code", {}, "ens: {}"), " to the config.")
    : empty("That is not a block, a hash or an address", "Give a block's number, the hash of a transaction or a block, or an address."));
}

/** @type {(table: Table, number: string) => Lookup[]} */
function byBlock(table, number) {
  const column = blockColumn(table);
  return column ? [{ table, filter: { [column]: number }, by: column }] : [];
}

/** @type {(table: Table, column: string) => boolean} */
const isIndexed = ({ unique, indexes = [] }, column) => unique?.[0] === column || indexes.some((index) => index.columns[0] === column);

/**
 * Bytes that SQL gives have no fixed size, and one filter cannot have columns of both kinds.
 * @type {(table: Table, hex: string) => Lookup[]}
 */
function byBytes(table, hex) {
  const columns = table.columns.filter(({ name, type, array }) => type === "bytes" && !array && isIndexed(table, name));
  return [byteLength(hex), undefined].flatMap((size) => {
    const names = columns.filter((column) => column.size === size).map(({ name }) => name);
    return names.length ? [{ table, filter: { [filterName(names.join(","), "eq")]: hex }, by: names.join(" or ") }] : [];
  });
}

/**
 * The events of one contract have no index on their emitter, since all rows share it.
 * @type {(table: Table, address: string) => Lookup[]}
 */
function byEmitter(table, address) {
  const has = (/** @type {string} */ name) => table.columns.some((column) => column.name === name);
  if (!has("address") || !has("tx_hash") || isIndexed(table, "address")) return [];
  return [{ table, filter: { address }, by: "address", test: (row) => row.address === address }];
}

/**
 * A transaction's raw logs are indexed by its position, and not by its hash.
 * @type {(found: Lookup, row: Row, tables: Table[]) => Lookup[]}
 */
function logsOf({ table, by }, row, tables) {
  const logs = tables.find((each) => each.name === "logs" && each.columns.some((column) => column.name === "topic0"));
  if (!logs || table.name !== "transactions" || by !== "hash") return [];
  return [{ table: logs, filter: Object.fromEntries(table.key.map((name) => [name, String(row[name])])), by: "transaction" }];
}

/** @type {(lookup: Lookup) => string} */
const linkTo = ({ table, filter }) => fragment(["tables", table.name], filter);

/** @type {(lookups: Lookup[], tables: Table[], signal: AbortSignal) => HTMLElement} */
function results(lookups, tables, signal) {
  // Until a table is ready it may have only its primary key, and a search would read all of it.
  const isCheap = (/** @type {Lookup} */ { table, by, test }) =>
    table.chains.every((chain) => chain.ready) || (!table.unique && (test || by === blockColumn(table)));
  const skipped = lookups.filter((lookup) => !isCheap(lookup));
  const queue = lookups.filter(isCheap).map((lookup) => ({ lookup, slot: h("div", { class: "stack" }) }));
  const searched = new Set(queue.map(({ lookup }) => lookup.table)).size;
  const summary = h("div", { role: "status" }, muted(`Searching ${counted(searched, "table")}…`));
  const scope = `Searched the indexed columns of ${counted(searched, "table")}.`;
  const slots = queue.map(({ slot }) => slot);

  /** @type {(lookup: Lookup, slot: HTMLElement) => Promise<void>} */
  async function run(lookup, slot) {
    const { table, filter, by, test } = lookup;
    /** @type {RowPage} */
    const page = await get(withQuery(tablePath(table.name), { ...(!test && filter), limit: rowsShown }), signal);
    const rows = page.data.filter(test ?? Boolean);
    if (!rows.length) return;
    const view = grid(table);
    view.show(rows);
    slot.append(card([table.name, muted(` by ${by}`)], h("a", { href: linkTo(lookup) }, page.has_more ? "All matching rows" : "Open in the table"), view.element));
    for (const next of logsOf(lookup, rows[0], tables)) await run(next, slot);
  }
  async function work() {
    for (let job; (job = queue.shift()); ) {
      const { lookup, slot } = job;
      await run(lookup, slot).catch((error) => slot.append(card(lookup.table.name, null, h("div", { class: "card-body" }, problem(error)))));
    }
  }
  Promise.all(Array.from({ length: lookupsAtOnce }, work)).then(() => fill(summary, slots.some((slot) => slot.hasChildNodes())
    ? muted(scope)
    : empty("Nothing found", scope, " Only what the config asks for is stored.")));

  return h("div", { class: "stack" },
    skipped.length > 0 && notice("warn", "Not searched until their indexes are built: ",
      skipped.flatMap((lookup, i) => [i > 0 && ", ", h("a", { href: linkTo(lookup) }, lookup.table.name)]), "."),
    slots, summary);
}
