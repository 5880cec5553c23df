/** @import {Page} from "./route.js" */
/** @import {Activity, Progress, Report, Status, Unwind} from "./shapes.js" */
import { chainCard, startOf, targetOf } from "./chain.js";
import { bars, total } from "./chart.js";
import { get, getActivity } from "./client.js";
import { h, patch } from "./dom.js";
import { censusCard } from "./ens.js";
import { ago, blockNumber, clock, percent } from "./format.js";
import { badge, card, empty, muted, problem, simpleTable } from "./parts.js";
import { fragment, searchLink } from "./route.js";
import { gently, repeat, sleep } from "./time.js";

/** @typedef {{status: Status, reports: Report[], unwinds: Unwind[]}} Snapshot */

/** @type {Page} */
export async function overviewPage(_, signal) {
  const alert = h("div");
  const body = h("div", { class: "stack" });
  /** @type {Map<string, Activity>} */
  const activity = new Map();
  /** @type {Snapshot | undefined} */
  let now;

  const draw = () => now && patch(body, overview(now, activity));
  async function refresh() {
    try {
      now = await read(signal);
      patch(alert);
      draw();
    } catch (error) {
      patch(alert, problem(error));
    }
    body.classList.toggle("stale", alert.hasChildNodes());
  }
  async function count() {
    while (!now && !signal.aborted) await sleep(500);
    for (const name of new Set(now?.status.tables.map((table) => table.name))) {
      activity.set(name, await getActivity(name, signal).catch((error) => ({ data: [], unavailable: error.message })));
      draw();
    }
  }

  await refresh();
  if (alert.querySelector("form")) return alert; // Nothing will come without a key.
  sleep(2000).then(() => repeat(signal, 2000, refresh));
  repeat(signal, 15_000, () => gently(count));
  return h("div", { class: "stack narrow" }, h("h1", { class: "unseen" }, "Overview"), alert, body);
}

/** @type {(signal: AbortSignal) => Promise<Snapshot>} */
async function read(signal) {
  /** @type {Status} */
  const status = await get("/v1/status", signal);
  /** @type {{data: Report[]}} */
  const reports = await get("/v1/endpoints", signal);
  /** @type {{data: Unwind[]}} */
  const unwinds = await get("/v1/unwinds", signal);
  return { status, reports: reports.data, unwinds: unwinds.data };
}

/**
 * @param {Snapshot} now
 * @param {Map<string, Activity>} activity
 */
function overview({ status, reports, unwinds }, activity) {
  if (!status.chains.length) return [empty("No chain is being indexed", "Add a contract to the config, and start ", h("code", {}, "sluice run"), ".")];
  return [
    ...status.chains.map((chain) =>
      chainCard(chain, status.tables.filter((table) => table.chain_id === chain.id), reports.find((report) => report.chain_id === chain.id))),
    h("div", { class: "columns" }, tablesCard(status, activity),
      h("div", { class: "stack" }, status.figures?.ens && censusCard(status.figures.ens), unwindsCard(unwinds))),
  ];
}

/**
 * @param {Status} status
 * @param {Map<string, Activity>} activity
 */
function tablesCard({ chains, tables }, activity) {
  const rows = chains.flatMap((chain) => tables.filter((table) => table.chain_id === chain.id).map((table) => {
    const counts = activity.get(table.name);
    const buckets = counts?.data.find((each) => each.chain_id === chain.id)?.buckets;
    return [
      [h("a", { href: fragment(["tables", table.name]) }, table.name), chains.length > 1 && muted(` ${chain.name}`)],
      buckets ? bars(buckets) : muted(counts?.unavailable ?? "counting…"),
      buckets ? total(buckets) : muted("–"),
      blockNumber(table.indexed),
      readiness(table, table.first_block || startOf(tables.filter((each) => each.chain_id === chain.id)), chain.head),
    ];
  }));
  const estimated = [...activity.values()].some(({ data }) => data.some(({ buckets }) => buckets.some((bucket) => bucket.estimated)));
  return card("Tables", estimated && muted("≈ and pale bars are estimates from samples"),
    simpleTable("Tables", { Table: "", "Rows over time": "spark wide", Rows: "number", Indexed: "number wide", State: "" }, rows));
}

/**
 * @param {Progress} table
 * @param {number} first
 * @param {number} head
 */
function readiness(table, first, head) {
  if (table.problem) return badge("bad", "stopped");
  if (table.ready) return badge("good", "ready");
  const target = targetOf([table], head);
  if (table.indexed >= target && head >= 0) return badge("warn", "building indexes");
  return badge("warn", percent(table.indexed - first, target - first));
}

/** @param {Unwind[]} unwinds */
function unwindsCard(unwinds) {
  const rows = unwinds.slice(0, 8).map(({ at, chain, from_block, reason }) => [
    h("time", { datetime: at, title: `${clock(at)} UTC` }, ago(at)),
    chain,
    h("a", { href: searchLink(String(from_block)) }, blockNumber(from_block)),
    badge(reason === "repair" ? "warn" : "plain", reason),
  ]);
  return card("Recent reorgs", null, rows.length
    ? simpleTable("Recent reorgs", { When: "", Chain: "", "From block": "number", Cause: "" }, rows)
    : empty("None so far", "Rows that a reorg, a repair or an edit replaces are noted here."));
}
