// @ts-check
// Writes tables.json.gz and its notice from the reference implementation's data.
// tables.go describes the fields.
import { execSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const reference = "@adraffy/ens-normalize";
const version = "1.11.1";

/**
 * @typedef {{N: string, P: Set<number>, Q: Set<number>, M: boolean}} Group
 * @typedef {object} Data
 * @property {Set<number>} VALID
 * @property {Set<number>} IGNORED
 * @property {Map<number, number[]>} MAPPED
 * @property {Set<number>} CM
 * @property {Set<number>} NSM
 * @property {Map<number, string>} FENCED
 * @property {Group[]} GROUPS
 * @property {Map<number, 1 | {M: Map<number, Set<Group>>}>} WHOLE_MAP 1 marks a unique character.
 * @property {number[][]} EMOJI_LIST
 * @property {Map<number, number>} SHIFTED_RANK
 * @property {Map<number, number[]>} DECOMP Each is stored last first.
 * @property {Set<number>} EXCLUSIONS
 */

/** @returns {Promise<{data: Data, licence: string}>} */
async function download() {
  const dir = mkdtempSync(join(tmpdir(), "ensip15-"));
  try {
    execSync(`npm install --prefix . --ignore-scripts --no-audit --no-fund ${reference}@${version}`, { cwd: dir });
    const read = (/** @type {string} */ name) => readFileSync(join(dir, "node_modules", reference, name), "utf8");
    const source = `${read("dist/index.mjs")}
      init(); init$1();
      export { VALID, IGNORED, MAPPED, CM, NSM, FENCED, GROUPS, WHOLE_MAP, EMOJI_LIST, SHIFTED_RANK, DECOMP, EXCLUSIONS };`;
    return { data: await import(`data:text/javascript,${encodeURIComponent(source)}`), licence: read("LICENSE") };
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/**
 * The ascending code points at which membership changes.
 * @param {Iterable<number>} members
 * @returns {number[]}
 */
function edges(members) {
  const set = new Set(members);
  return [...set].sort((a, b) => a - b).flatMap((c) => [...(set.has(c - 1) ? [] : [c]), ...(set.has(c + 1) ? [] : [c + 1])]);
}

/**
 * @template From, To
 * @param {Map<number, From>} map
 * @param {(value: From, key: number) => To | undefined} convert
 * @returns {Record<string, To | undefined>} JSON leaves out what is undefined.
 */
function object(map, convert) {
  return Object.fromEntries([...map].map(([key, value]) => [key, convert(value, key)]));
}

const { data, licence } = await download();
const tables = {
  valid: edges(data.VALID),
  ignored: edges(data.IGNORED),
  mapped: object(data.MAPPED, (to) => String.fromCodePoint(...to)),
  marks: edges(data.CM),
  nonSpacing: edges(data.NSM),
  fenced: object(data.FENCED, (name) => name),
  groups: data.GROUPS.map((g) => ({ name: g.N, members: edges([...g.P, ...g.Q]), limitsMarks: g.M })),
  unique: edges([...data.WHOLE_MAP].flatMap(([c, whole]) => (whole === 1 ? [c] : []))),
  lookAlikes: object(data.WHOLE_MAP, (whole, c) =>
    whole === 1 ? undefined : [...(whole.M.get(c) ?? [])].map((g) => data.GROUPS.indexOf(g)),
  ),
  emoji: data.EMOJI_LIST.map((sequence) => String.fromCodePoint(...sequence)),
  ranks: object(data.SHIFTED_RANK, (shifted) => shifted >> 24),
  decompositions: object(data.DECOMP, (parts) => [...parts].reverse()),
  neverComposed: edges(data.EXCLUSIONS),
};
writeFileSync("tables.json.gz", gzipSync(JSON.stringify(tables), { level: 9 }));
writeFileSync(
  "tables.LICENSE",
  `tables.json.gz holds the data of ${reference} ${version}, which derives it from
the Unicode Character Database and CLDR (Copyright Unicode, Inc., Unicode License v3).

${licence}`,
);
