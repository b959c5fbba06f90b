// A partition in a replay: its replicas as on the live page, and all that is known of its records.
import { Axis } from "./cells.js";
import { html, svg } from "./dom.js";
import { consumerRows, membersAt } from "./group_rows.js";
import { offsetsAtHead, partitionCard } from "./partition_view.js";
import {
  invariantRows,
  markRows,
  recordsOf,
  senderRow,
  transactionRow,
  unaskedCommitRow,
} from "./record_rows.js";
import { figure, idList } from "./words.js";

/** @import { Run } from "./run.js" */
/** @typedef {"affected" | "newest" | Axis} Sight What the reader has chosen to look at. */

const NEARBY_RECORDS = 200;

/** @param {Run} run @param {string} name @param {number} time @param {Finding | undefined} finding */
function affectedOffsets(run, name, time, finding) {
  const marks = run
    .marksAt(name, time)
    .filter((mark) => mark.kind !== "redelivered" || mark.finding === finding);
  const own = marks.filter((mark) => mark.finding === finding);
  const offsets = (own.length > 0 ? own : marks).flatMap(({ kind, key, offset, original }) => {
    const copies = kind === "processed_twice" ? run.trace.loggedCopies(key) : [];
    const others = copies.filter(
      ({ attempt }) => attempt.partition === name && attempt.time <= time,
    );
    return [offset, original?.offset ?? offset, ...others.map((copy) => copy.offset)];
  });
  // The other half should be at about the same offset of its own partition.
  if (finding?.kind === "half_transaction" && finding.time <= time && own.length === 0) {
    return run.marksOf.get(finding)?.map(({ offset }) => offset) ?? [];
  }
  if (own.length > 0) return offsets;
  return [...offsets, ...run.model.lostAt(name, time).flatMap(({ base, end }) => [base, end - 1])];
}

/** @param {Run} run @param {string} name @param {Roles} roles @param {number} time @param {Sight} sight @param {Finding | undefined} finding */
export function axisOfSight(run, name, roles, time, sight, finding) {
  if (sight instanceof Axis) return new Axis(sight.scale, sight.first);
  const affected = sight === "affected" ? affectedOffsets(run, name, time, finding) : [];
  if (affected.length > 0) return Axis.around(Math.min(...affected), Math.max(...affected) + 1);

  const [low, high] = offsetsAtHead(run.model, time, name, roles);
  const whole = new Axis(Axis.NAMED, 0);
  const finalEnd = run.model.leaderLogs.at(name, run.model.end)?.end ?? Infinity;
  if (run.trace.appended.has(name) && Math.max(high, finalEnd) <= whole.last) return whole;
  const positions = [
    ...[...run.model.groups.allAt(time).values()].map(({ commits }) => commits[name] ?? -1),
    ...membersAt(run, name, time).map(({ done, owns }) => (owns ? done : -1)),
  ].filter((offset) => offset >= Math.max(high - NEARBY_RECORDS, 0));
  return Axis.endingAt(Math.min(low, ...positions), high);
}

/** @param {LeaderView} view */
export const leaderViewWords = ({ isr, proposed }) =>
  `ISR ${idList(isr)}${proposed ? `, and it has asked the controller for ${idList(proposed)}` : ""}`;

/** A lesson on a safeguard of replication always has them. Others do where they differ. @param {Run} run @param {string} name @param {Roles} roles @param {number} time */
function isrViews({ model, about }, name, roles, time) {
  const isAboutIsr = about.lesson?.safeguard && /replication|controller/.test(about.lesson.file);
  const views = roles.replicas.flatMap((broker) => {
    const view = model.leaderViews.at(`${name}@${broker}`, time);
    if (!view) return [];
    const differs =
      view.epoch !== roles.epoch || String(view.isr) !== String(roles.isr) || !!view.proposed;
    const words = `epoch ${view.epoch} from offset ${figure(view.epochStart)}, ${leaderViewWords(view)}`;
    const attributes = { class: differs ? "tag warn" : "tag", "data-view": broker };
    const element = html("span", attributes, html("b", {}, `Broker ${broker}'s own view: `), words);
    return differs || isAboutIsr ? element : [];
  });
  const controllers = [
    html("b", {}, "The controller's view: "),
    `epoch ${roles.epoch}, ISR ${idList(roles.isr)}`,
  ];
  return (
    views.length > 0 &&
    html("p", { class: "views" }, html("span", { class: "tag" }, controllers), views)
  );
}

/** @param {Run} run @param {string} name @param {Sight} sight @param {Axis} axis */
function sightTools(run, name, sight, axis) {
  /** @type {(sign: string, label: string, change: string, more?: Record<string, string | boolean>) => Element} */
  const button = (sign, label, change, more) =>
    html(
      "button",
      {
        "data-do": "look",
        "data-with": `${change} ${name}`,
        title: label,
        "aria-label": label,
        ...more,
      },
      sign,
    );
  return [
    button("‹", "Earlier offsets", "left"),
    button("−", "Zoom out", "out"),
    button("+", axis.named ? "Zoomed in to single records" : "Zoom in", "in"),
    button("›", "Later offsets", "right"),
    run.marksIn.has(name) &&
      button("Affected", "Affected records", "affected", {
        "aria-pressed": String(sight === "affected"),
      }),
    button("Newest", "Newest records", "newest"),
  ];
}

/**
 * Without a sight it is the second of two runs that are compared, and has no tools of its own.
 * @param {Run} run @param {string} name @param {Roles} roles @param {number} time @param {Axis} axis
 * @param {{picked: string, label: string, sight?: Sight}} options
 */
export function replayCard(run, name, roles, time, axis, { picked, label, sight }) {
  const pointers = run.trace
    .loggedCopies(picked)
    .filter(
      ({ attempt, offset }) =>
        attempt.partition === name && (attempt.placedAt ?? 0) <= time && axis.has(offset + 0.5),
    )
    .map(({ offset }) =>
      svg("path", { class: "picked", d: `M${axis.x(offset + 0.5)} 18l-4-6h8z` }),
    );
  return partitionCard(run.model, time, name, roles, false, {
    axis,
    pointers,
    recordAt: recordsOf(run, name),
    tools: [
      label && html("span", { class: "tag note" }, label),
      sight && sightTools(run, name, sight, axis),
    ],
    above: isrViews(run, name, roles, time),
    below: [
      invariantRows(run, name, roles, time, axis),
      senderRow(run, name, time, axis),
      transactionRow(run, name, time, axis),
      unaskedCommitRow(run, name, time, axis),
      markRows(run, name, time, axis),
      consumerRows(run.model, name, time, axis, run),
    ],
  });
}

/** @param {Axis} axis @param {string} change @param {number | undefined} focus An offset to keep in view. @param {number} end @returns {Sight} */
export function changedSight(axis, change, focus, end) {
  if (change === "affected" || change === "newest") return change;
  if (change === "left") return new Axis(axis.scale, axis.first - axis.length / 2);
  if (change === "right")
    return axis.last > end ? axis : new Axis(axis.scale, axis.first + axis.length / 2);
  if (change === "out" && axis.first === 0 && axis.last > end && !axis.named) return axis;
  const middle = Math.min((axis.first + axis.last) / 2, Math.max(end - 1, axis.first));
  const scale = Math.max(axis.scale + (change === "in" ? -1 : 1), Axis.NAMED);
  return Axis.centred(scale, focus !== undefined && axis.has(focus) ? focus : middle);
}
