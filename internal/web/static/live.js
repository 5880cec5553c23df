import { events, succeed } from "./client.js";
import { fill, h } from "./dom.js";
import { clock, grouped } from "./format.js";
import { badge } from "./parts.js";
import { gently, repeat } from "./time.js";

// It is then opened again, in case its connection has died unnoticed.
const longestStream = 10 * 60_000;

/**
 * Keeps a page of rows current. The stream only says when to read it again, so the
 * page is always one snapshot, whatever its order and through any reorg.
 * @param {string | undefined} stream its path; without one, or while it is down, the page is polled
 * @param {() => Promise<void>} reload
 * @param {AbortSignal} signal
 * @returns {HTMLElement} which says how that is going
 */
export function follow(stream, reload, signal) {
  const state = h("span");
  const reorg = h("span", { role: "status" });
  let changed = false;

  /** @param {string} path */
  async function listen(path) {
    // A browser has few connections to one server, so a hidden tab gives its own up.
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const response = await succeed({ path, headers: { Accept: "text/event-stream" } }, AbortSignal.any([signal, hidden.signal]), longestStream);
      fill(state, badge("good", "streaming"));
      changed = true; // It starts from now, and the page is older.
      for await (const { name, data } of events(response)) {
        changed = true;
        if (name !== "unwind") continue;
        const time = clock(new Date().toISOString()).slice("2024-05-01 ".length);
        fill(reorg, h("small", { class: "muted" }, `Rows from block ${grouped(JSON.parse(data).from_block)} were replaced at ${time} UTC`));
      }
    } finally {
      hidden.abort();
    }
  }

  const polling = () => fill(state, badge("plain", "polling"));
  repeat(signal, 2000, async () => {
    changed = true;
    if (stream) await listen(stream).then(polling, polling); // A reload shows what is wrong with the server.
    else polling();
  });
  repeat(signal, 250, async () => {
    if (!changed) return;
    changed = false;
    await gently(reload);
  });
  return h("span", { class: "row end" }, reorg, state);
}
