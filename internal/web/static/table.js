// The table browser, at #/tables/NAME or #/tables/NAME/live.

/** @import {Linker} from "./filters.js" */
/** @import {Page} from "./route.js" */
/** @import {RowPage, Table} from "./shapes.js" */
import { chart } from "./chart.js";
import { get, getActivity, getOpenAPI, getTables, tablePath } from "./client.js";
import { curlButton } from "./curl.js";
import { fill, h, patch } from "./dom.js";
import { chainPicker, filterChips, filterForm, filtersOf, sortHeading, toggle } from "./filters.js";
import { blockNumber, compact, counted } from "./format.js";
import { blockColumn, grid } from "./grid.js";
import { follow } from "./live.js";
import { badge, card, empty, muted, problem, sideLink, split } from "./parts.js";
import { fragment, withQuery } from "./route.js";
import { sleep } from "./time.js";

const pageSize = "50";

/** @type {Page} */
export async function tablePage({ path, params }, signal) {
  const [tables, api] = await Promise.all([getTables(signal), getOpenAPI(signal)]);
  const name = path[1] || tables[0]?.name;
  const table = tables.find((each) => each.name === name);
  const side = tables.map((each) => sideLink(fragment(["tables", each.name]), each === table, each.name));
  if (!table) return split("Tables", side, empty(name ? `There is no table “${name}”` : "There are no tables yet", "Each entry of the config makes its own."));

  const live = path[2] === "live";
  /** @type {(changes: Record<string, string[]>, live: boolean) => string} */
  function linkTo(changes, live) {
    const kept = [...params].filter(([name]) => name !== "cursor" && !Object.hasOwn(changes, name));
    const added = Object.entries(changes).flatMap(([name, values]) => values.map((value) => [name, value]));
    return fragment(["tables", name, ...(live ? ["live"] : [])], [...kept, ...added]);
  }
  /** @type {Linker} */
  const link = (changes) => linkTo(changes, live && !changes.cursor);
  /** @type {(label: string, name: string) => HTMLElement} */
  const flag = (label, name) => toggle(label, params.get(name) === "true", link({ [name]: params.get(name) === "true" ? [] : ["true"] }));
  /** @param {string} parameter */
  const takes = (parameter) => api.paths[`/v1/tables/${name}`]?.get.parameters?.some((each) => each.name === parameter);
  const onlyGrows = takes("finalized");

  const rowsPath = withQuery(tablePath(name), params.has("limit") ? params : [...params, ["limit", pageSize]]);
  const rows = rowsView(table, rowsPath, params, link, signal);
  const charts = chartsView(table, link, signal);
  // The charts get a moment, so that the rows do not jump when they come.
  await Promise.all([rows.load(), Promise.race([charts.load(), sleep(300)])]);
  return split("Tables", side,
    h("div", {}, h("div", { class: "row" }, h("h1", {}, name), rows.progress), table.comment && h("p", { class: "muted mono" }, table.comment)),
    charts.element,
    h("section", { class: "card", "aria-label": "Rows" },
      h("div", { class: "card-body stack tight" },
        h("div", { class: "row" },
          filterForm(table, params, link),
          table.chains.length > 1 && takes("chain") && chainPicker(table, params, link),
          h("div", { class: "row end" },
            onlyGrows && flag("Final", "finalized"),
            flag("Count", "count"),
            toggle("Live", live, linkTo({}, !live)),
            curlButton(() => ({ path: rowsPath })))),
        h("div", { class: "row" }, filterChips(params, link), live && follow(onlyGrows ? streamPath(table, params) : undefined, rows.load, signal))),
      rows.element));
}

/**
 * A table that is catching up is not streamed, since its rows come faster than a browser reads.
 * @param {Table} table
 * @param {URLSearchParams} params
 */
function streamPath({ name, chains }, params) {
  if (!chains.every((chain) => chain.ready)) return undefined;
  return withQuery(`${tablePath(name)}/stream`, [...params].filter(([name]) => !["limit", "order", "cursor", "count"].includes(name)));
}

/**
 * @param {Table} table
 * @param {string} path
 * @param {URLSearchParams} params
 * @param {Linker} link
 * @param {AbortSignal} signal
 */
function rowsView(table, path, params, link, signal) {
  const order = params.get("order") ?? (blockColumn(table) ? `-${blockColumn(table)}` : table.key[0]);
  const rows = grid(table, (column) => sortHeading(column, order, link));
  const alert = h("div", { class: "card-body" });
  const foot = h("div");
  const progress = h("span", { class: "row" });
  async function load() {
    try {
      /** @type {RowPage} */
      const page = await get(path, signal);
      rows.show(page.data);
      patch(alert);
      patch(foot, footer(page, params, link));
      patch(progress, page.meta.ready ? badge("good", "ready") : badge("warn", "not ready"),
        muted(Object.entries(page.meta.indexed).map(([chain, block]) => `through block ${blockNumber(block)} of ${chain}`).join(", ")));
    } catch (error) {
      patch(alert, problem(error), params.has("cursor") && h("p", {}, h("a", { href: link({}) }, "Back to the first page")));
    }
  }
  return { element: h("div", {}, alert, rows.element, foot), progress, load };
}

/** @type {(page: RowPage, params: URLSearchParams, link: Linker) => HTMLElement} */
function footer({ data, count, has_more, next_cursor }, params, link) {
  if (!data.length && !params.has("cursor")) {
    return filtersOf(params).length || params.has("finalized")
      ? empty("No row matches", "Remove a filter to see more.")
      : empty("No rows yet", "Switch on Live to see the first as it comes.");
  }
  return h("div", { class: "card-foot row" },
    muted(count === undefined ? counted(data.length, "row") : `${data.length} of ${counted(count, "row")}`),
    h("span", { class: "row end" },
      params.has("cursor") && h("a", { class: "button", href: link({}) }, "First page"),
      has_more && next_cursor && h("a", { id: "next-page", class: "button", href: link({ cursor: [next_cursor] }) }, "Next page")));
}

// How many of the newest blocks the charts show, or "" for all. It lasts from table to table.
let range = "";

/**
 * @param {Table} table
 * @param {Linker} link
 * @param {AbortSignal} signal
 */
function chartsView(table, link, signal) {
  const block = blockColumn(table);
  const body = h("div", { class: "card-body stack charts" }, muted("Counting…"));
  const picker = h("select", { "aria-label": "Range of the chart", onchange: load },
    ["", "1000000", "10000", "100"].map((blocks) =>
      h("option", { value: blocks, selected: blocks === range }, blocks ? `Last ${compact(Number(blocks))} blocks` : "All blocks")));
  const element = h("div", {}, card([table.unique ? "Rows by last change" : "Rows over time", muted(" unfiltered")], picker, body));

  async function load() {
    const asked = (range = picker.value);
    try {
      const { data, unavailable } = await getActivity(table.name, signal, asked);
      if (asked !== range) return;
      if (unavailable) return fill(element, h("small", { class: "muted" }, `No chart, since ${unavailable}.`));
      fill(body, data.map(({ chain, buckets }) => buckets.length === 0 ? muted(`No rows in these blocks on ${chain}.`) :
        chart(chain, buckets, ({ from_block, to_block }) => location.assign(link({
          [`${block}.gte`]: [String(from_block)], [`${block}.lte`]: [String(to_block)], chain: data.length > 1 ? [chain] : [],
        })))));
    } catch (error) {
      fill(body, problem(error));
    }
  }
  return { element, load };
}
