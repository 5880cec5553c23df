// What ENS says of a name, of an address, and of itself.

/** @import {Child} from "./dom.js" */
/** @import {Census, OpenAPI} from "./shapes.js" */
import { get } from "./client.js";
import { fill, h } from "./dom.js";
import { clock, grouped, words } from "./format.js";
import { badge, card, empty, facts, figure, muted, problem } from "./parts.js";
import { searchLink } from "./route.js";

/**
 * @typedef {object} Domain
 * @property {string} full_name
 * @property {string} namehash
 * @property {string} version
 * @property {string | null} status
 * @property {string | null} expiry_timestamp
 * @property {string | null} effective_owner_address
 * @property {string | null} registry_owner_address
 * @property {string | null} resolver_address
 * @property {boolean} is_wrapped
 */

/** @typedef {{domain: Domain | null, available?: boolean, resolution?: {status: string, address?: string}}} Whois */
/** @typedef {{addresses: Record<string, string>, texts: Record<string, string>, unknown_texts: string[], contenthash: string | null}} Records */

/** @param {string | null | undefined} text */
const link = (text) => text && h("a", { href: searchLink(text) }, h("bdi", {}, text));

/** @param {string | null} seconds which can be past what a Date holds */
function expiry(seconds) {
  const time = new Date(1000 * Number(seconds)).toJSON();
  return seconds && (time ? `${clock(time)} UTC` : "never");
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
export async function nameCards(name, signal) {
  /** @type {Whois} */
  const { domain, available, resolution } = await get(`/api/whois/${encodeURIComponent(name)}`, signal);
  if (!domain) {
    if (resolution?.address) return empty("Not in the index", "The node resolves it to ", link(resolution.address), ".");
    return resolution?.status === "ensip10_possible"
      ? empty("Not in the index", "It may still resolve, since names that are kept off the chain leave no logs.")
      : empty("Not registered", available && "It is available.");
  }
  return h("div", { class: "stack" },
    card("Registration", domain.status && badge(domain.status === "registered" ? "good" : "warn", domain.status),
      h("div", { class: "card-body" }, facts([
        ["Name", h("bdi", {}, domain.full_name)],
        ["Owner", link(domain.effective_owner_address) ?? muted("nobody")],
        ["Registry owner", link(domain.registry_owner_address)],
        ["Expires", expiry(domain.expiry_timestamp)],
        ["Resolver", link(domain.resolver_address)],
        ["Kept by", `ENS${domain.version}${domain.is_wrapped ? ", wrapped" : ""}`],
        ["Namehash", link(domain.namehash)],
      ]))),
    card("Records", null, h("div", { class: "card-body" }, later(recordsOf(name, signal)))));
}

/**
 * What needs the node can be slow or fail, and must not take the rest of the page with it.
 * @param {Promise<Child>} content
 */
function later(content) {
  const place = h("div", {}, muted("Looking up…"));
  content.catch(problem).then((found) => fill(place, found));
  return place;
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function recordsOf(name, signal) {
  /** @type {{records: Records, truncated?: boolean}} */
  const { records, truncated } = await get(`/api/domain/${encodeURIComponent(name)}/records`, signal);
  /** @type {[string, Child][]} */
  const entries = [];
  for (const [coin, value] of Object.entries(records.addresses)) entries.push(coin === "60" ? ["ETH address", link(value)] : [`coin ${coin}`, value]);
  for (const [key, value] of Object.entries(records.texts)) entries.push([key, h("bdi", {}, value)]);
  for (const key of records.unknown_texts) entries.push([key, muted("not read yet")]);
  if (records.contenthash) entries.push(["content hash", records.contenthash]);
  return entries.length ? [facts(entries), truncated && h("small", { class: "muted" }, "These are only the first.")] : muted("None.");
}

/**
 * @param {string} address
 * @param {OpenAPI} api
 * @param {AbortSignal} signal
 */
export function addressCard(address, api, signal) {
  if (!api.paths["/api/address/{address}/primary-name"]) return null;
  async function primary() {
    /** @type {{current: {name: string} | null, status: string}} */
    const { current, status } = await get(`/api/address/${address}/primary-name`, signal);
    return link(current?.name) ?? muted(words(status));
  }
  async function owned() {
    /** @type {{results: {name: string}[], total: number}} */
    const { results, total } = await get(`/api/address/${address}/domains`, signal);
    const more = total - results.length;
    return h("span", { class: "row" }, results.map(({ name }) => link(name)), more > 0 && muted(`and ${grouped(more)} more`), !total && muted("no name"));
  }
  return card("ENS", null, h("div", { class: "card-body" }, facts([["Primary name", later(primary())], ["Owns", later(owned())]])));
}

/** @param {Census} census */
export function censusCard({ names, unknown_labels, unknown_share }) {
  const share = unknown_share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 3 });
  return card("ENS", null, h("div", { class: "card-body" }, h("dl", { class: "figures" },
    figure("Names", grouped(names), "at the last count"),
    figure("Unknown labels", grouped(unknown_labels), `${share}, shown as hashes`))));
}
