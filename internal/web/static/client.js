// Paths are relative, so that the pages also work under a proxy's prefix.

/** @import {Activity, OpenAPI, Table} from "./shapes.js" */
import { parseExactly } from "./format.js";
import { key } from "./key.js";
import { withQuery } from "./route.js";
import { sleep } from "./time.js";

/** @typedef {{path: string, method?: string, headers?: Record<string, string>, body?: string}} Call */

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {Call} call */
export const urlOf = ({ path }) => new URL(`.${path}`, location.href).href;

/**
 * @param {Call} call
 * @param {AbortSignal} signal
 */
export async function send(call, signal) {
  const headers = { ...call.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  try {
    return await fetch(urlOf(call), { method: call.method, body: call.body, headers, signal });
  } catch (cause) {
    throw new Error("the server does not answer; check that sluice is running", { cause });
  }
}

/**
 * Is send for an answer that must be a success. It waits out a rate limit.
 * @param {Call} call
 * @param {AbortSignal} signal
 * @param {number} [patience] in ms; the server gives up on a query after 10 s
 */
export async function succeed(call, signal, patience = 20_000) {
  for (let tries = 1; ; tries++) {
    const response = await send(call, AbortSignal.any([signal, AbortSignal.timeout(patience)]));
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({})); // A proxy's error page is not JSON.
    if (response.status !== 429 || tries === 5) {
      throw new Refusal(response.status, problem.detail ?? problem.errors?.[0]?.message ?? `the server answered ${response.status}`);
    }
    await sleep(1000 * tries * (Number(response.headers.get("Retry-After")) || 1));
  }
}

/**
 * @template T
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function get(path, signal) {
  return /** @type {T} */ (parseExactly(await (await succeed({ path }, signal)).text()));
}

/** @type {Map<string, unknown>} */
const recent = new Map();

/**
 * Is get for what is costly to make and slow to change.
 * @template T
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
async function getRecent(path, signal) {
  if (!recent.has(path)) {
    recent.set(path, await get(path, signal));
    setTimeout(() => recent.delete(path), 10_000);
  }
  return /** @type {T} */ (recent.get(path));
}

/** @param {string} name */
export const tablePath = (name) => `/v1/tables/${encodeURIComponent(name)}`;

/** @type {(signal: AbortSignal) => Promise<Table[]>} */
export const getTables = async (signal) => /** @type {{data: Table[]}} */ (await get("/v1/tables", signal)).data;

/** @type {(signal: AbortSignal) => Promise<OpenAPI>} */
export const getOpenAPI = (signal) => getRecent("/openapi.json", signal);

/** @type {(table: string, signal: AbortSignal, blocks?: string) => Promise<Activity>} */
export const getActivity = (table, signal, blocks) => getRecent(withQuery(`${tablePath(table)}/activity`, blocks ? { blocks } : {}), signal);

/**
 * Yields a body as it arrives. Leaving the loop hangs up.
 * @param {Response} response
 */
export async function* chunks(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (!reader) return;
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) yield read.value;
  } finally {
    await reader.cancel();
  }
}

/**
 * Reads server-sent events. EventSource would, but it cannot send a key.
 * @param {Response} response
 */
export async function* events(response) {
  let rest = "";
  for await (const chunk of chunks(response)) {
    const messages = (rest + chunk).split("\n\n");
    rest = messages.pop() ?? "";
    for (const message of messages) {
      const name = /^event: ?(.*)/m.exec(message)?.[1];
      if (name) yield { name, data: /^data: ?(.*)/m.exec(message)?.[1] ?? "" };
    }
  }
}
