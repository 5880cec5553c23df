// Rows over time.

/** @import {Bucket} from "./shapes.js" */
import { fill, h, svg } from "./dom.js";
import { clock, compact, counted, grouped } from "./format.js";

/** @param {Bucket[]} buckets */
export function total(buckets) {
  const rows = buckets.reduce((sum, bucket) => sum + bucket.rows, 0);
  return buckets.some((bucket) => bucket.estimated) ? `≈ ${compact(rows)}` : grouped(rows);
}

/** @param {Bucket[]} buckets */
const tallest = (buckets) => Math.max(1, ...buckets.map((bucket) => bucket.rows));

/** @param {Bucket[]} buckets */
const slots = (buckets) => Math.max(buckets.length, 24); // A few bars stay bars, and not slabs.

/** @param {Bucket[]} buckets */
export function bars(buckets) {
  const most = tallest(buckets);
  const start = slots(buckets) - buckets.length;
  return svg("svg", { class: "bars", viewBox: `${-start} 0 ${slots(buckets)} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    buckets.map(({ rows, estimated }, i) => {
      const height = rows && Math.max(3, (100 * rows) / most);
      return svg("rect", { class: estimated && "estimated", x: i + 0.1, width: 0.8, y: 100 - height, height });
    }));
}

/** @param {Bucket} bucket */
function describe({ from_block, to_block, rows, estimated, time }) {
  const blocks = from_block === to_block ? `block ${grouped(from_block)}` : `blocks ${grouped(from_block)} to ${grouped(to_block)}`;
  return `${estimated ? `≈ ${compact(rows)} rows` : counted(rows, "row")} in ${blocks}${time ? `, from ${clock(time)}` : ""}`;
}

/**
 * A chart whose bars can be read and picked, by pointer or by the arrow keys and Enter.
 * @param {string} chain
 * @param {Bucket[]} buckets at least one
 * @param {(bucket: Bucket) => void} pick
 */
export function chart(chain, buckets, pick) {
  const estimated = buckets.some((bucket) => bucket.estimated);
  const summary = `${total(buckets)} rows on ${chain}${estimated ? "; pale bars are estimates from samples" : ""}`;
  const readout = h("span", { "aria-live": "polite" }, summary);
  const drawing = bars(buckets);
  const plot = h("div", { class: "plot", tabindex: 0, role: "application", "aria-label": `Rows over time on ${chain}. Arrow keys read the bars, and Enter shows the rows of one.` }, drawing);

  let at = -1;
  /** @param {number} index */
  function point(index) {
    at = index;
    [...drawing.children].forEach((bar, i) => bar.classList.toggle("pointed", i === at));
    fill(readout, buckets[at] ? describe(buckets[at]) : summary);
  }
  /** @param {MouseEvent} event */
  function pointAt({ clientX }) {
    const box = drawing.getBoundingClientRect();
    point(buckets.length - Math.ceil(((box.right - clientX) / box.width) * slots(buckets)));
  }
  plot.addEventListener("pointermove", pointAt);
  plot.addEventListener("pointerleave", () => point(-1));
  plot.addEventListener("blur", () => point(-1));
  plot.addEventListener("click", (event) => {
    pointAt(event);
    if (buckets[at]) pick(buckets[at]);
  });
  plot.addEventListener("keydown", ({ key }) => {
    if (key === "ArrowLeft") point(at > 0 ? at - 1 : buckets.length - 1);
    if (key === "ArrowRight") point((Math.max(at, -1) + 1) % buckets.length);
    if (key === "Enter" && buckets[at]) pick(buckets[at]);
  });

  const [first, last] = [buckets[0], buckets[buckets.length - 1]];
  return h("figure", { class: "chart" },
    h("figcaption", { class: "row" }, readout, h("span", { class: "end muted wide" }, `tallest bar ${compact(tallest(buckets))}`)),
    plot,
    h("div", { class: "row muted" }, edge(first.from_block, first.time), h("span", { class: "end" }, edge(last.to_block, last.time))));
}

/** @type {(block: number, time?: string) => HTMLElement} */
const edge = (block, time) => h("span", {}, `block ${grouped(block)}`, time && h("span", { class: "wide" }, ` · ${clock(time).slice(0, -":00".length)} UTC`));
