/** @param {number} n */
export const grouped = (n) => n.toLocaleString("en");

/** @param {number} n */
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} block which is -1 until there is one */
export const blockNumber = (block) => (block < 0 ? "–" : grouped(block));

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${grouped(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} name such as rate_limited */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} hex with its 0x */
export const byteLength = (hex) => hex.length / 2 - 1;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

/** @param {string} time */
export const ago = (time) => `${duration((Date.now() - Date.parse(time)) / 1000)} ago`;

/** @param {string} time in RFC 3339 and UTC */
export const clock = (time) => time.replace("T", " ").replace(/(\.\d+)?Z$/, "");

/**
 * Is 0% only before the start, and 100% only at the end.
 * @param {number} done
 * @param {number} all
 */
export function percent(done, all) {
  if (done <= 0 || all <= 0) return "0%";
  return `${Math.floor((100 * done) / all) || "<1"}%`;
}

const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);

/**
 * Is JSON.parse, but a number too long for JavaScript keeps its digits when it is written again.
 * @param {string} text
 * @returns {unknown}
 */
export function parseExactly(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) =>
    typeof value === "number" && context && rawJSON && context.source.length > 15 && context.source !== String(value) ? rawJSON(context.source) : value;
  return JSON.parse(text, keepDigits);
}
