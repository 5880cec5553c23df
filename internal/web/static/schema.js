// JSON Schemas, as the API explorer shows them.

/** @import {OpenAPI, Schema} from "./shapes.js" */
import { h } from "./dom.js";
import { muted } from "./parts.js";

/** @type {(schema: Schema, api: OpenAPI) => Schema} */
const resolve = (schema, api) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").pop() ?? ""] : schema);

/** @type {(schema: Schema, api: OpenAPI) => string} */
export function typeName(reference, api) {
  const { anyOf, type = "any", items, pattern, format, enum: choices } = resolve(reference, api);
  if (anyOf) return anyOf.map((each) => typeName(each, api)).join(" or ");
  if (choices) return choices.map((choice) => JSON.stringify(choice)).join(" or ");
  return [type].flat().map((name) => {
    if (name === "array") return `${typeName(items ?? {}, api)}[]`;
    if (name !== "string") return name;
    if (pattern?.startsWith("^0x")) return pattern.includes("{40}") ? "address" : "hex";
    return pattern?.startsWith("^-?[0-9]") ? "decimal string" : (format ?? name);
  }).join(" or ");
}

/**
 * The object that a schema is, is a list of, or may be.
 * @type {(schema: Schema, api: OpenAPI) => Schema | undefined}
 */
function objectIn(reference, api) {
  const schema = resolve(reference, api);
  const inner = schema.items ?? schema.anyOf?.[0];
  return schema.properties ? schema : inner && objectIn(inner, api);
}

/**
 * @param {Schema} schema
 * @param {OpenAPI} api
 * @param {Schema[]} [within] the objects around it, since one can contain itself
 * @returns {HTMLElement}
 */
export function schemaTree(schema, api, within = []) {
  const object = objectIn(schema, api);
  if (!object) return muted(typeName(schema, api));
  return h("ul", { class: "tree" }, Object.entries(object.properties ?? {}).map(([name, property]) => {
    const inner = objectIn(property, api);
    const around = [...within, object];
    return h("li", {},
      h("code", {}, name, !object.required?.includes(name) && "?"), " ", h("span", { class: "type" }, typeName(property, api)),
      property.description && h("small", { class: "muted" }, property.description),
      inner && !around.includes(inner) && schemaTree(inner, api, around));
  }));
}

/**
 * A value to start a request's body from.
 * @type {(schema: Schema, api: OpenAPI) => unknown}
 */
export function sample(reference, api) {
  const schema = resolve(reference, api);
  const given = schema.examples?.[0] ?? schema.default ?? schema.enum?.[0];
  if (given !== undefined) return given;
  const { properties, required = Object.keys(properties ?? {}).slice(0, 1) } = schema;
  if (properties) return Object.fromEntries(required.map((name) => [name, sample(properties[name], api)]));
  /** @type {Record<string, unknown>} */
  const blanks = { array: [], object: {}, string: "", integer: 0, number: 0, boolean: false };
  return blanks[[schema.type ?? ""].flat()[0]] ?? null;
}
