// Throughput and lag over time.
import { html, show, svg } from "./dom.js";
import { figure, isInternal } from "./words.js";

/** @import { Model } from "./model.js" */

/** @typedef {{label: string, values: number[], at: (time: number) => number}} Series */

const ROUNDING = 1e-6;

/**
 * How far the high watermarks of users' partitions rose in each step, for each second.
 * @param {Model} model @param {number[]} times @param {number} step
 */
function throughput(model, times, step) {
  const rates = times.map(() => 0);
  for (const [name, points] of model.leaderLogs.points) {
    if (isInternal(name)) continue;
    // What a log held when the recording began is no traffic. A new leader may start lower.
    const inherited = points[0].time <= model.begin ? points[0].value : null;
    let reached = (model.leaderLogs.at(name, times[0] - step) ?? inherited)?.highWatermark ?? 0;
    times.forEach((time, i) => {
      const log = model.leaderLogs.at(name, time);
      if (!log) return;
      rates[i] += Math.max(log.highWatermark - reached, 0) / step;
      reached = Math.min(Math.max(reached, log.highWatermark), log.end);
    });
  }
  return rates;
}

/** Each value is for the step that ends at its time. @param {Model} model @param {number} from @param {number} to @param {number} steps @returns {Series[]} */
export function seriesOf(model, from, to, steps) {
  const step = (to - from) / steps || 1;
  const times = Array.from({ length: steps }, (_, i) => from + (i + 1) * step);
  const lagAt = (/** @type {number} */ time) =>
    [...model.groups.allAt(time).values()].reduce(
      (sum, group) => sum + model.lagOf(group, time),
      0,
    );
  const rates = throughput(model, times, step);
  // That of the last step that has ended, since the next one counts what is still to come.
  const rateAt = (/** @type {number} */ time) =>
    rates[times.findLastIndex((end) => end <= time + ROUNDING)] ?? 0;
  return [
    { label: "Replicated records/s", values: rates, at: rateAt },
    { label: "Lag of all groups", values: times.map(lagAt), at: lagAt },
  ];
}

/** @param {Series[]} series @param {number} time @param {number} now Its place, from 0 to 1. @param {string} period */
export function showCharts(series, time, now, period) {
  const charts = series.map(({ label, values, at }) => {
    const present = at(time);
    const peak = Math.max(...values, present);
    const outline = values.map((value, i) => `V${1 - value / (peak || 1)}H${i + 1}`).join("");
    return html(
      "div",
      { class: "chart" },
      html(
        "span",
        {},
        `${label}: `,
        html("b", {}, figure(Math.round(present))),
        html("small", {}, `peak ${figure(Math.round(peak))} ${period}`),
      ),
      svg(
        "svg",
        { viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
        svg("path", { d: `M0 1${outline}V1z` }),
        svg("path", { d: `M${now * values.length} 0v1`, class: "now" }),
      ),
    );
  });
  show("charts", charts);
}
