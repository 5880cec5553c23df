// The panel in which both explorers show an answer.

/** @import {Call} from "./client.js" */
import { chunks, send } from "./client.js";
import { fill, h } from "./dom.js";
import { counted, grouped, parseExactly } from "./format.js";
import { keyForm } from "./key.js";
import { badge, card, empty, muted, notice, problem } from "./parts.js";

// An export or a stream may have no end.
const mostCharacters = 2_000_000;
const mostColoured = 200_000;

/**
 * @param {string} text
 * @param {string} what
 * @returns {unknown}
 */
export function readJSON(text, what) {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new SyntaxError(`${what} must be JSON: ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {unknown} value */
function coloured(value) {
  const text = JSON.stringify(value, null, 2);
  if (text.length > mostColoured) return text;
  return text.split(/("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)/).map((token, i) =>
    i % 2 === 0 ? token : h("span", { class: token.endsWith(":") ? "json-key" : token[0] === '"' ? "json-text" : "json-value" }, token));
}

/** @param {AbortSignal} page */
export function answerPanel(page) {
  const state = h("span", { class: "row", role: "status" });
  const stop = h("button", { type: "button", hidden: true, onclick: () => current.abort() }, "Stop");
  const body = h("div", { class: "answer" }, empty("Nothing sent yet", "Press ", h("kbd", {}, "Ctrl"), " ", h("kbd", {}, "Enter"), " to send."));
  let current = new AbortController();

  /** @param {() => Call} call which may find fault with what was typed */
  async function run(call) {
    current.abort();
    const own = (current = new AbortController());
    const began = performance.now();
    stop.hidden = false;
    fill(state, muted("Waiting…"));
    try {
      await show(await send(call(), AbortSignal.any([page, own.signal])), began);
    } catch (error) {
      if (own !== current) return;
      fill(state, own.signal.aborted && muted("Stopped"));
      if (!own.signal.aborted) fill(body, h("div", { class: "card-body" }, problem(error)));
    }
    stop.hidden = true;
  }

  /**
   * @param {Response} response
   * @param {number} began
   */
  async function show(response, began) {
    const status = badge(response.ok ? "good" : "bad", `${response.status} ${response.statusText}`);
    const type = response.headers.get("Content-Type") ?? "text/plain";
    if (!/^text|json/.test(type)) {
      fill(state, status);
      fill(body, empty("The answer is not text", "Copy as curl, and add ", h("code", {}, "-o FILE"), " to save it."));
      return response.body?.cancel();
    }
    const output = h("pre", { tabindex: 0, role: "group", "aria-label": "Answer" });
    fill(state, status, muted("Receiving…"));
    fill(body, response.status === 401 ? keyForm() : output);
    let text = "";
    for await (const chunk of chunks(response)) {
      text += chunk;
      output.append(chunk);
      if (text.length > mostCharacters) break;
    }
    const cut = text.length > mostCharacters;
    fill(state, status, muted(`${grouped(Math.round(performance.now() - began))} ms · ${counted(new Blob([text]).size, "byte")}`));
    if (cut) body.prepend(notice("warn", "Only the start is shown. Copy as curl to get all of it."));
    else if (/[/+]json\b/.test(type)) {
      const value = parseExactly(text);
      fill(output, coloured(value));
      const faulted = response.ok && Object.hasOwn(Object(value), "errors");
      if (faulted) status.replaceWith(badge("warn", `${response.status} with errors`));
      output.classList.toggle("wrapped", faulted || !response.ok);
    }
  }

  /** @param {() => Call} call */
  function submit(call) {
    const { top } = body.getBoundingClientRect();
    if (top < 0 || top > innerHeight - 100) state.scrollIntoView({ block: "center" }); // On a phone it is below the form.
    run(call);
  }

  return { element: card("Answer", h("span", { class: "row" }, state, stop), body), run, submit };
}
