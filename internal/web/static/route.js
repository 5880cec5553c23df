// What is shown is all in the URL's fragment, as #/path?params.

/** @typedef {{path: string[], params: URLSearchParams}} Route */
/** @typedef {URLSearchParams | Record<string, string> | string[][]} Params */
/** @typedef {(route: Route, signal: AbortSignal) => Promise<HTMLElement>} Page The signal ends when it is left. */

/** @returns {Route} */
export function currentRoute() {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { path: path.split("/").map(decodeURIComponent), params: new URLSearchParams(query) };
}

/**
 * @param {string} path
 * @param {Params} [params]
 */
export function withQuery(path, params = {}) {
  const query = String(new URLSearchParams(params)).replaceAll("%2C", ",").replaceAll("%3A", ":");
  return query ? `${path}?${query}` : path;
}

/**
 * @param {string[]} path
 * @param {Params} [params]
 */
export function fragment(path, params) {
  return withQuery(`#/${path.map(encodeURIComponent).join("/")}`, params);
}

/** @param {string} text */
export const searchLink = (text) => `./${fragment(["search"], { q: text })}`;

/**
 * Notes an edit in the URL, with no new page and no step of history.
 * @param {string[]} path
 * @param {Params} params
 */
export function remember(path, params) {
  history.replaceState(null, "", fragment(path, params));
}

export function redraw() {
  dispatchEvent(new Event("hashchange"));
}
