/** @import {Page} from "./route.js" */
import { docsPage } from "./docs.js";
import { fill, h } from "./dom.js";
import { graphqlPage } from "./graphql.js";
import { key, setKey } from "./key.js";
import { overviewPage } from "./overview.js";
import { empty, problem } from "./parts.js";
import { currentRoute, redraw, searchLink } from "./route.js";
import { searchPage } from "./search.js";
import { tablePage } from "./table.js";

/** @type {Map<string, Page>} */
const pages = new Map([["overview", overviewPage], ["tables", tablePage], ["search", searchPage], ["graphql", graphqlPage], ["docs", docsPage]]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const forgetKey = /** @type {HTMLElement} */ (document.getElementById("forget-key"));

let visit = new AbortController();

// The old page stays until the new one has its first answers.
async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  forgetKey.hidden = !key;
  const page = await build(signal).catch(failure);
  if (signal.aborted) return;

  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const sideScroll = main.querySelector(".side")?.scrollTop ?? 0;
  fill(main, page);
  main.ariaBusy = "false";
  main.querySelector(".side")?.scrollTo(0, sideScroll);
  main.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest" });
  const title = `${main.querySelector("h1")?.textContent ?? "Error"} · sluice`;
  if (title !== document.title) scrollTo(0, 0);
  document.title = title;
  const next = document.getElementById("key") ?? (focused && (document.getElementById(focused.id) ?? main));
  next?.focus({ preventScroll: true });
}

/** @param {AbortSignal} signal */
async function build(signal) {
  const route = currentRoute();
  const name = location.pathname.endsWith("/docs") ? "docs" : route.path[0] || "overview";
  for (const link of document.querySelectorAll("[data-page]")) link.ariaCurrent = link.getAttribute("data-page") === name ? "page" : null;
  search.value = (name === "search" && route.params.get("q")) || "";
  return pages.get(name)?.(route, signal) ?? empty("There is no such page", h("a", { href: "./#/" }, "Go to the overview"));
}

/** @param {unknown} error */
function failure(error) {
  const shown = problem(error);
  return h("div", { class: "stack narrow" }, shown, shown.tagName !== "FORM" && h("p", {}, h("button", { onclick: redraw }, "Try again")));
}

addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  const send = document.getElementById("send");
  const held = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && held && send) {
    event.preventDefault();
    send.click();
  } else if (event.key === "/" && !held && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});
search.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  location.assign(searchLink(search.value.trim()));
});
forgetKey.addEventListener("click", () => setKey(""));
show();
