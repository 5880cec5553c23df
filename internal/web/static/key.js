// The API key lasts as long as the tab, and travels only in a header.

import { form, h } from "./dom.js";
import { redraw } from "./route.js";

const item = "sluice-api-key";

export let key = "";
try {
  key = sessionStorage.getItem(item) ?? "";
} catch {
  // Storage is blocked, so a key lasts until the next load.
}

/** @param {string} value */
export function setKey(value) {
  key = value;
  redraw();
  sessionStorage.setItem(item, key);
}

export function keyForm() {
  const input = h("input", { id: "key", type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  return form(() => setKey(input.value.trim()), { class: "card key" },
    h("h1", {}, key ? "That key was refused" : "This API needs a key"),
    h("p", { class: "muted" }, "It is kept for this tab only."),
    h("label", { for: "key" }, "API key"),
    h("div", { class: "row" }, input, h("button", { class: "primary" }, "Use key")));
}
