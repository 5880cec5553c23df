/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Does work again and again until the signal ends, but not in a hidden tab.
 * @param {AbortSignal} signal
 * @param {number} ms the pause after each time
 * @param {() => Promise<void>} work which handles its own errors
 */
export async function repeat(signal, ms, work) {
  for (; !signal.aborted; await sleep(ms)) {
    if (!document.hidden) await work();
  }
}

/**
 * Follows work with a rest, so that a slow query takes a small share of a connection.
 * @param {() => Promise<void>} work
 */
export async function gently(work) {
  const began = performance.now();
  await work();
  await sleep(4 * (performance.now() - began));
}
