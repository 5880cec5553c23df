// The API explorer, at /docs#/OPERATION, made from /openapi.json.

/** @import {Page} from "./route.js" */
/** @import {Operation} from "./shapes.js" */
import { answerPanel } from "./answer.js";
import { getOpenAPI } from "./client.js";
import { h } from "./dom.js";
import { card, empty, muted, sideLink, split } from "./parts.js";
import { requestForm } from "./request.js";
import { fragment } from "./route.js";
import { schemaTree } from "./schema.js";

/** @typedef {Operation & {method: string, path: string}} Entry */

/** @type {[string, (entry: Entry) => boolean][]} */
const groups = [
  ["Lookups", ({ path }) => /^\/(api|v1\/(blocks|transactions|addresses))\//.test(path)],
  ["Tables", ({ operationId }) => /^(list|route)_/.test(operationId)],
  ["Streams", ({ operationId }) => operationId.startsWith("stream_")],
  ["Service", () => true],
];

/** @type {Page} */
export async function docsPage({ path: [id], params }, signal) {
  const api = await getOpenAPI(signal);
  const entries = Object.entries(api.paths).flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })));
  const entry = id ? entries.find((each) => each.operationId === id) : (entries.find((each) => each.operationId.startsWith("list_")) ?? entries[0]);
  const side = routeList(entries, entry);
  if (!entry) return split("Routes", side, empty(`There is no operation “${id}”`, "Pick a route from the list."));

  const answer = answerPanel(signal);
  const schema = entry.responses["200"]?.content?.["application/json"]?.schema;
  return split("Routes", side,
    h("div", {},
      h("h1", { class: "subject" }, muted(`${entry.method} `), entry.path),
      h("p", { class: "muted" }, entry.summary),
      entry.description && h("p", { class: "muted" }, entry.description)),
    h("div", { class: "panes" },
      requestForm(entry, params, api, answer.submit),
      h("div", { class: "stack" }, answer.element, schema && card("Fields of the answer", null, h("div", { class: "card-body" }, schemaTree(schema, api))))));
}

// What the list is narrowed to. It lasts from route to route.
let wanted = "";

/**
 * @param {Entry[]} entries
 * @param {Entry} [current]
 */
function routeList(entries, current) {
  const sections = groups.map(([name]) => h("div", { class: "group" }, h("h2", {}, name)));
  const links = entries.map((entry) => {
    const label = entry.operationId.match(/^(?:list|stream)_(.*)/)?.[1] ?? entry.path;
    const link = sideLink(fragment([entry.operationId]), entry === current, entry.method !== "GET" && muted(`${entry.method} `), label);
    link.title = entry.path;
    sections[groups.findIndex(([, has]) => has(entry))].append(link);
    return link;
  });
  const input = h("input", { type: "search", value: wanted, "aria-label": "Find a route", placeholder: "Find a route", oninput: narrow });
  function narrow() {
    wanted = input.value;
    links.forEach((link, i) => (link.hidden = !`${entries[i].path} ${entries[i].summary}`.toLowerCase().includes(wanted.trim().toLowerCase())));
  }
  narrow();
  return [input, ...sections, h("a", { class: "item muted", href: "./openapi.json" }, "openapi.json")];
}
