/** @import {Call} from "./client.js" */
import { urlOf } from "./client.js";
import { key } from "./key.js";
import { copyButton } from "./parts.js";

/**
 * Makes one word for a POSIX shell, and for fish, which also reads \\ and \' within quotes.
 * A terminal acts on control characters even there, so they become JSON's escapes.
 * @param {string} text
 */
function quote(text) {
  const printable = text.replace(/\p{Cc}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return `'${printable.replace(/'|\\(?=['\\]|$)/g, "'\\$&'")}'`;
}

/**
 * The key is left to a variable, since commands get shared.
 * @param {Call} call whose body is JSON on one line
 */
export function curl(call) {
  const words = ["curl", quote(urlOf(call))];
  if (call.headers?.Accept === "text/event-stream") words.push("--no-buffer");
  if (key) words.push("-H", '"Authorization: Bearer $SLUICE_API_KEY"');
  for (const [name, value] of Object.entries(call.headers ?? {})) words.push("-H", quote(`${name}: ${value}`));
  if (call.method === "POST") words.push("--data-raw", quote(call.body ?? ""));
  return words.join(" ");
}

/** @param {() => Call} call */
export const curlButton = (call) => copyButton("Copy as curl", () => curl(call()));
