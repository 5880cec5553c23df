// The GraphQL schema, and examples made from it.

/** @import {Call} from "./client.js" */
import { succeed } from "./client.js";

/** @typedef {{kind: string, name: string | null, ofType?: TypeRef | null}} TypeRef */
/** @typedef {{name: string, description: string | null, type?: TypeRef, args?: Member[], defaultValue?: string | null}} Member a field, an argument or an enum's value */
/** @typedef {{kind: string, name: string, description: string | null, fields: Member[] | null, inputFields: Member[] | null, enumValues: Member[] | null}} Type */
/** @typedef {{root: Type, types: Map<string, Type>}} GraphSchema */

const introspection = `{
  __schema {
    queryType { name }
    types {
      kind name description
      fields { name description type { ...ref } args { ...input } }
      inputFields { ...input }
      enumValues { name description }
    }
  }
}
fragment input on __InputValue { name description defaultValue type { ...ref } }
fragment ref on __Type { kind name ofType { kind name ofType { kind name ofType { kind name ofType { kind name ofType { kind name } } } } } }`;

/** @type {(query: string, variables?: unknown) => Call} */
export const graphqlCall = (query, variables) =>
  ({ path: "/graphql", method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ query, variables }) });

/** @type {(signal: AbortSignal) => Promise<GraphSchema>} */
export async function getSchema(signal) {
  /** @type {{data?: {__schema: {queryType: {name: string}, types: Type[]}}, errors?: {message: string}[]}} */
  const { data, errors } = await (await succeed(graphqlCall(introspection), signal)).json();
  if (!data) throw new Error(errors?.[0].message);
  const types = new Map(data.__schema.types.map((type) => [type.name, type]));
  return { root: /** @type {Type} */ (types.get(data.__schema.queryType.name)), types };
}

/** @type {(type?: TypeRef | null) => string} */
export const namedType = (type) => (type ? (type.name ?? namedType(type.ofType)) : "");

/** @type {(type?: TypeRef | null) => string} */
export function written(type) {
  if (type?.kind === "NON_NULL") return `${written(type.ofType)}!`;
  return type?.kind === "LIST" ? `[${written(type.ofType)}]` : namedType(type);
}

/** @param {Member} field */
const limitOf = ({ args = [] }) => (args.some(({ name }) => name === "orderDirection") ? args.find(({ name }) => name === "limit") : undefined);

/**
 * The root's fields that need no key: each table's list, and the progress.
 * @param {GraphSchema} schema
 */
export const exampleFields = ({ root }) => (root.fields ?? []).filter((field) => !field.args?.length || limitOf(field));

/**
 * @param {Member} field
 * @param {GraphSchema} schema
 */
export function example(field, schema) {
  const limit = limitOf(field);
  const lines = select(field, schema, 2);
  if (limit) lines[0] = `${field.name}(limit: $limit, orderDirection: "desc") {`;
  return {
    query: [limit ? `query ($limit: ${written(limit.type)}) {` : "{", ...lines.map(indent), "}"].join("\n"),
    variables: limit ? JSON.stringify({ limit: 5 }, null, 2) : "",
  };
}

/** @param {string} line */
const indent = (line) => `  ${line}`;

/**
 * The lines that ask for a field, down to a depth that leaves out relations. So is the count, which reads every row.
 * @type {(field: Member, schema: GraphSchema, depth: number) => string[]}
 */
function select(field, schema, depth) {
  const fields = schema.types.get(namedType(field.type))?.fields;
  if (!fields) return field.name === "totalCount" ? [] : [field.name];
  const inner = depth > 0 ? fields.flatMap((each) => select(each, schema, depth - 1)) : [];
  return inner.length ? [`${field.name} {`, ...inner.map(indent), "}"] : [];
}
