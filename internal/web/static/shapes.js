// The answers of the API, as far as the pages read them. No browser loads this file.

/** @typedef {Record<string, unknown>} Row */
/** @typedef {{data: Row[], has_more: boolean, next_cursor: string | null, count?: number, meta: {ready: boolean, indexed: Record<string, number>}}} RowPage */
/** @typedef {{name: string, type: string, array?: boolean, nullable?: boolean, size?: number, comment?: string}} Column */

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string} [comment]
 * @property {Column[]} columns
 * @property {string[]} key
 * @property {string[]} [unique]
 * @property {{columns: string[]}[]} [indexes]
 * @property {{chain: string, chain_id: number, indexed: number, ready: boolean}[]} chains
 */

/**
 * @typedef {object} Chain
 * @property {string} name
 * @property {number} id
 * @property {number} head
 * @property {number} finalized
 * @property {number} indexed
 * @property {number} verified
 * @property {string[]} checks
 * @property {{from: number, to: number}[]} proved
 * @property {string[]} [distrusted]
 * @property {string} [problem]
 */

/** @typedef {{name: string, chain_id: number, first_block: number, end_block?: number, indexed: number, ready: boolean, fetched: boolean, problem?: string}} Progress */
/** @typedef {{names: number, unknown_labels: number, unknown_share: number}} Census */
/** @typedef {{chains: Chain[], tables: Progress[], figures?: {ens?: Census}}} Status */

/**
 * @typedef {object} Endpoint
 * @property {string} name
 * @property {string} state
 * @property {number} head
 * @property {number} round_trip_ms
 * @property {number} calls
 * @property {number} failures
 * @property {string} [last_failure]
 * @property {string} [failed_at]
 */

/** @typedef {{chain_id: number, age_seconds: number, endpoints: Endpoint[]}} Report */
/** @typedef {{chain: string, from_block: number, reason: string, at: string}} Unwind */
/** @typedef {{from_block: number, to_block: number, rows: number, estimated: boolean, time?: string}} Bucket */
/** @typedef {{data: {chain: string, chain_id: number, buckets: Bucket[]}[], unavailable?: string}} Activity */

/**
 * @typedef {object} Schema
 * @property {string} [$ref]
 * @property {string | string[]} [type]
 * @property {string} [format]
 * @property {string} [pattern]
 * @property {string} [description]
 * @property {unknown} [default]
 * @property {unknown[]} [examples]
 * @property {unknown[]} [enum]
 * @property {Schema} [items]
 * @property {Schema[]} [anyOf]
 * @property {Record<string, Schema>} [properties]
 * @property {string[]} [required]
 */

/** @typedef {Record<string, {schema?: Schema, example?: unknown}>} Content by media type */
/** @typedef {{name: string, in: string, required?: boolean, description?: string, schema?: Schema}} Parameter */

/**
 * @typedef {object} Operation
 * @property {string} operationId
 * @property {string} [summary]
 * @property {string} [description]
 * @property {Parameter[]} [parameters]
 * @property {{content: Content}} [requestBody]
 * @property {Record<string, {content?: Content}>} responses
 */

/** @typedef {{paths: Record<string, Record<string, Operation>>, components: {schemas: Record<string, Schema>}}} OpenAPI */

export {};
