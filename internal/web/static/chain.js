// The overview's card for one chain.

/** @import {Chain, Endpoint, Progress, Report} from "./shapes.js" */
import { h, svg } from "./dom.js";
import { ago, blockNumber, compact, counted, duration, grouped, percent, words } from "./format.js";
import { badge, card, figure, muted, notice, simpleTable } from "./parts.js";

// An instance reports every 2 s while it indexes, and another takes over within 6 s.
const silentSeconds = 15;

/**
 * The block that these tables are on their way to.
 * @param {Progress[]} tables
 * @param {number} head
 */
export const targetOf = (tables, head) => Math.min(head, Math.max(...tables.map((table) => table.end_block ?? head)));

/**
 * The block that these tables begin at. One that is made from others says 0, wherever they do.
 * @param {Progress[]} tables
 */
export function startOf(tables) {
  const firsts = tables.filter((table) => table.fetched || table.first_block > 0).map((table) => table.first_block);
  return firsts.length ? Math.min(...firsts) : 0;
}

/**
 * @param {Chain} chain
 * @param {Progress[]} tables
 * @param {Report} [report]
 */
export function chainCard(chain, tables, report) {
  const target = targetOf(tables, chain.head);
  const running = report !== undefined && report.age_seconds < silentSeconds;
  const lag = Math.max(0, target - chain.indexed);
  const ready = tables.every((table) => table.ready);
  const pace = paceOf(chain);
  // A view has the problem of the table that it reads.
  const tableProblems = [...new Set(tables.flatMap((table) => table.problem ?? []))].filter((problem) => problem !== chain.problem);
  return card([chain.name, muted(` chain ${chain.id}`)], state(chain, running, ready, target, tableProblems.length > 0),
    h("div", { class: "card-body stack" },
      chain.problem && notice("bad", chain.problem),
      tableProblems.map((problem) => notice("bad", problem)),
      !running && notice("warn", report ? `No instance has indexed this chain for ${duration(report.age_seconds)}` : "No instance is indexing this chain",
        ", so its real head may be further on."),
      h("dl", { class: "figures" },
        figure("Head", blockNumber(chain.head), "newest block heard of"),
        figure("Indexed", blockNumber(chain.indexed), "in every table"),
        figure("Lag", running && target >= 0 ? grouped(lag) : "–",
          running && !ready && lag && pace > 0 ? `${compact(pace)} blocks a second, about ${duration(lag / pace)} left` : "blocks behind the head"),
        figure("Verified", blockNumber(chain.verified),
          chain.verified < chain.indexed ? `${counted(chain.indexed - chain.verified, "block")} to check` : "no check is owed"),
        figure("Finalized", blockNumber(chain.finalized), "safe from reorgs")),
      coverage(chain, startOf(tables), target)),
    report && endpoints(report.endpoints, chain.distrusted ?? [], running));
}

/** @type {(chain: Chain, running: boolean, ready: boolean, target: number, hasStoppedTable: boolean) => HTMLElement} */
function state(chain, running, ready, target, hasStoppedTable) {
  if (chain.problem) return badge("bad", "stalled");
  if (hasStoppedTable) return badge("bad", "table stopped");
  if (ready && target < chain.head && chain.indexed >= target) return badge("good", "complete");
  if (!running) return badge("warn", "not indexing");
  if (ready) return badge("good", "live");
  return badge("warn", chain.indexed < target || target < 0 ? "catching up" : "building indexes");
}

/** @type {Map<number, {at: number, indexed: number}[]>} */
const sightings = new Map();

/**
 * Blocks indexed a second, over the last half minute that the page has seen.
 * @param {Chain} chain
 */
function paceOf({ id, indexed }) {
  const at = performance.now() / 1000;
  const seen = (sightings.get(id) ?? []).filter((sighting) => at - sighting.at < 30 && sighting.indexed >= 0);
  sightings.set(id, [...seen, { at, indexed }]);
  return seen[0] && at - seen[0].at > 1 ? (indexed - seen[0].indexed) / (at - seen[0].at) : 0;
}

/**
 * @param {Chain} chain
 * @param {number} first
 * @param {number} last
 */
function coverage(chain, first, last) {
  const all = last - first + 1;
  if (all <= 0) return null;
  /** @param {{from: number, to: number}} span */
  const within = ({ from, to }) => ({ start: Math.max(from, first) - first, length: Math.max(0, Math.min(to, last) - Math.max(from, first) + 1) });
  const layers = [
    { name: "indexed", spans: [within({ from: first, to: chain.indexed })] },
    { name: "verified", spans: [within({ from: first, to: chain.verified })] },
    { name: "proved", spans: chain.proved.map(within) },
  ].filter(({ spans }) => spans.length);
  return h("div", { class: "coverage" },
    svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, layers.flatMap(({ name, spans }) =>
      spans.map(({ start, length }) => svg("rect", { class: name, x: start / all, width: length / all, height: 1 })))),
    h("p", { class: "row muted" },
      layers.map(({ name, spans }) => h("span", { class: `legend ${name}` }, `${percent(spans.reduce((sum, span) => sum + span.length, 0), all)} ${name}`)),
      h("span", {}, `of blocks ${grouped(first)} to ${grouped(last)}`),
      chain.checks.length > 0 && h("span", { class: "end" }, `Checks: ${chain.checks.map(words).join(", ")}`)));
}

/**
 * @param {Endpoint[]} all
 * @param {string[]} distrusted
 * @param {boolean} running
 */
function endpoints(all, distrusted, running) {
  const columns = { Endpoint: "", State: "", "Head seen": "number wide", "Round trip": "number", Calls: "number wide", Failed: "number", "Last failure": "wide" };
  return simpleTable("Endpoints", columns, all.map((e) => [
    e.name,
    [running ? badge(toneOf(e.state), words(e.state)) : badge("plain", "unknown"), distrusted.includes(e.name) && badge("bad", "distrusted")],
    blockNumber(e.head),
    e.round_trip_ms ? `${compact(Number(e.round_trip_ms.toPrecision(2)))} ms` : "–",
    grouped(e.calls),
    grouped(e.failures),
    e.last_failure && e.failed_at ? `${words(e.last_failure)}, ${ago(e.failed_at)}` : muted("none"),
  ]));
}

/** @param {string} state */
function toneOf(state) {
  if (state === "ok") return "good";
  if (state === "unused") return "plain";
  return state === "rate_limited" ? "warn" : "bad";
}
