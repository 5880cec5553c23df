// The form that tries one route. A field is named as its query parameter is, or else
// {path}, :Header or :body, and the URL keeps the fields under those names.

/** @import {Call} from "./client.js" */
/** @import {Entry} from "./docs.js" */
/** @import {OpenAPI, Parameter} from "./shapes.js" */
import { readJSON } from "./answer.js";
import { curlButton } from "./curl.js";
import { form, h } from "./dom.js";
import { muted } from "./parts.js";
import { remember, withQuery } from "./route.js";
import { sample, schemaTree, typeName } from "./schema.js";

const json = "application/json";

/** @param {Parameter} parameter */
const fieldName = ({ name, in: place }) => ({ path: `{${name}}`, header: `:${name}` })[place] ?? name;

/**
 * @param {Entry} entry
 * @param {URLSearchParams} params
 * @param {OpenAPI} api
 * @param {(call: () => Call) => void} run
 */
export function requestForm(entry, params, api, run) {
  const parameters = [...(entry.parameters ?? [])];
  const types = Object.keys(entry.responses["200"]?.content ?? {});
  if (types.length > 1) parameters.push({ name: "Accept", in: "header", description: "The form of the answer.", schema: { type: "string", enum: types } });
  const isRare = (/** @type {Parameter} */ { name }) => /\.(ne|gte?|lte?)$/.test(name) && !params.has(name);
  const rare = parameters.filter(isRare);
  const fields = (/** @type {Parameter[]} */ some) => h("div", { class: "fields" }, some.map((each) => field(each, params, api)));
  const content = entry.requestBody?.content[json];

  const values = () => new URLSearchParams([...new FormData(element)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value));
  const call = () => callOf(entry, values(), types);
  /** @type {HTMLFormElement} */
  const element = form(() => run(call), { class: "card", "aria-label": "Request", oninput: () => remember([entry.operationId], values()) },
    h("div", { class: "card-head" }, h("h2", {}, "Request"),
      h("span", { class: "row" }, curlButton(call), h("button", { class: "primary", id: "send", "aria-keyshortcuts": "Control+Enter" }, "Send"))),
    h("div", { class: "card-body stack" },
      parameters.length > 0 ? fields(parameters.filter((each) => !isRare(each))) : !content && muted("It takes no parameters."),
      rare.length > 0 && h("details", {}, h("summary", {}, `Ranges and exclusions (${rare.length})`), fields(rare)),
      content && h("label", { class: "editor" }, "Body, as JSON", h("textarea", { name: ":body", rows: 8, spellcheck: "false" },
        params.get(":body") ?? JSON.stringify(content.example ?? sample(content.schema ?? {}, api), null, 2))),
      content?.schema && schemaTree(content.schema, api)));
  return element;
}

/**
 * @param {Entry} entry
 * @param {URLSearchParams} values
 * @param {string[]} types of the answer
 * @returns {Call}
 */
function callOf({ method, path, requestBody }, values, types) {
  /** @type {Record<string, string>} */
  const headers = {};
  if (types.length && !types.includes(json)) headers.Accept = types[0];
  if (requestBody) headers["Content-Type"] = json;
  for (const [name, value] of values) if (name.startsWith(":") && name !== ":body") headers[name.slice(1)] = value;
  return {
    method, headers,
    path: withQuery(path.replace(/\{.*?\}/g, (name) => encodeURIComponent(values.get(name)?.trim() ?? "")), [...values].filter(([name]) => !/^[:{]/.test(name))),
    body: requestBody && JSON.stringify(readJSON(values.get(":body") ?? "", "the body")),
  };
}

/**
 * @param {Parameter} parameter
 * @param {URLSearchParams} params
 * @param {OpenAPI} api
 */
function field(parameter, params, api) {
  const { schema = {}, required, description } = parameter;
  const name = fieldName(parameter);
  const one = schema.items ?? schema;
  const choices = one.type === "boolean" ? [true, false] : one.enum;
  /** @param {string} [value] */
  function input(value) {
    const attributes = { name, required, "aria-label": parameter.name };
    if (choices) return h("select", attributes, ["", ...choices].map(String).map((each) => h("option", { value: each, selected: each === value }, each)));
    const placeholder = one.default === undefined ? typeName(one, api) : String(one.default);
    return h("input", { ...attributes, value, placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  }
  const inputs = h("div", { class: "inputs" }, params.has(name) ? params.getAll(name).map(input) : input());
  const more = schema.items && h("button", { type: "button", title: "Add a value", "aria-label": `Add a value of ${parameter.name}`, onclick: () => inputs.appendChild(input()).focus() }, "+");
  return h("div", { class: "field" },
    h("span", { class: "mono" }, parameter.name, required && muted(" *")),
    h("div", {}, h("div", { class: "controls" }, inputs, more), description && h("small", { class: "muted" }, description)));
}
