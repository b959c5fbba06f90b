// A partition's consumers, on the axis of its log: each group's committed offset and lag, and how
// far each consumer has come.
import { offsetWords, row, stretchesOf, strip } from "./cells.js";
import { html, svg } from "./dom.js";
import { timeOfMarker } from "./marks.js";
import { markLabel } from "./record_rows.js";
import { keyOfId } from "./record_trace.js";
import { countUntil, listIn } from "./track.js";
import { counted, figure } from "./words.js";

/** @import { Axis } from "./cells.js" */
/** @import { Model } from "./model.js" */
/** @import { Run } from "./run.js" */

const GROUPS_ON_A_LOG = 3;
const READERS_ON_A_LOG = 4;
/** @type {Record<string, {look: string, sign: string, words: string}>} */
const GROUP_MARKS = {
  skipped: { look: "skipped", sign: "✕", words: "skipped" },
  processed_twice: { look: "repeated", sign: "2×", words: "processed twice" },
  redelivered: { look: "mark redelivered", sign: "↻", words: "fetched again" },
};
/** @type {Record<string, {sign: string, title: string}>} */
const HANDLING = {
  held: { sign: "", title: "Polled, and not yet processed" },
  processed: { sign: "P", title: "Processed" },
  "processed again": { sign: "2×", title: "Processed again" },
  passed: { sign: "–", title: "Passed over, because its id was marked as seen" },
  thrown: { sign: "E", title: "Its processing failed" },
  dropped: { sign: "↯", title: "Still unprocessed when the process ended" },
};

/** @param {Mark[]} marks @param {Axis} axis */
function groupMarkRows(marks, axis) {
  return Object.entries(GROUP_MARKS).map(([kind, { look, sign, words }]) => {
    const own = new Map(marks.filter((one) => one.kind === kind).map((one) => [one.offset, one]));
    const stretches = stretchesOf([...own.keys()].map((offset) => [offset, look]));
    const cells = stretches.map((stretch) =>
      axis.stretch(stretch, words, (offset) => {
        const { name, key } = /** @type {Mark} */ (own.get(offset));
        return { sign, name: `${sign} ${name}`, picks: key };
      }),
    );
    const tone = [...own.values()].some(({ finding }) => finding.fails)
      ? "marked bad"
      : "marked warn";
    const label = markLabel([...own.values()], words);
    return own.size > 0 && row(tone, label, strip(26, "log", cells), [offsetWords(stretches)]);
  });
}

/** @param {string} id @param {GroupLook | null} group @param {string} name @param {Log | null} log @param {Axis} axis */
function groupRow(id, group, name, log, axis) {
  const offset = group?.commits[name] ?? -1;
  const end = log?.highWatermark ?? offset;
  /** @type {(from: number, to: number, look: string) => Child} */
  const bar = (from, to, look) => {
    const [left, right] = [axis.x(Math.max(from, axis.first)), axis.x(Math.min(to, axis.last))];
    return (
      right > left && svg("rect", { x: left, y: 12, width: right - left, height: 8, class: look })
    );
  };
  const rebalancing = /Rebalance|Assigning|Reconciling/.test(group?.state ?? "");
  const state = rebalancing ? "rebalancing" : counted(group?.clients.length ?? 0, "member");
  return row(
    "group",
    [html("b", {}, `Group ${id} `), html("span", { class: rebalancing ? "warn" : "" }, state)],
    strip(
      26,
      "log",
      offset >= 0 && [
        bar(0, offset, "behind"),
        bar(offset, end, "lag"),
        axis.marker(offset, "group-offset"),
      ],
    ),
    offset < 0
      ? ["no committed offset"]
      : [`committed offset ${figure(offset)}`, `lag ${figure(Math.max(end - offset, 0))}`],
  );
}

/** What a lesson's consumer has done with a partition. @param {Run} run @param {string} process @param {string} name @param {number} time */
function memberAt({ trace }, process, name, time) {
  const steps = trace.stepsOfProcess.get(process) ?? [];
  const member = { process, group: "", life: "", owns: false, read: -1, done: -1, offered: -1 };
  let assignedAt = -Infinity;
  /** @type {AppStep | undefined} Since then. */
  let firstPoll;
  /** @type {Map<number, {look: string, id: string}>} */
  const records = new Map();
  for (const step of steps.slice(0, countUntil(steps, time))) {
    const { verb, partition, id, offset, detail } = step;
    if (verb === "stalled") member.life = "‖ stands still";
    if (verb === "started" && member.life) member.life += ", restarted";
    if (verb === "woke" || verb === "assigned") member.life = "";
    if (verb === "ended") {
      Object.assign(member, { life: `✕ ${detail}`, owns: false });
      for (const record of records.values()) if (record.look === "held") record.look = "dropped";
    }
    if (partition !== name) continue;
    if (verb === "assigned" || verb === "revoked") {
      Object.assign(member, { group: detail, owns: verb === "assigned" });
    }
    if (verb === "assigned") [assignedAt, firstPoll] = [step.time, undefined];
    if (verb === "polled") firstPoll ??= step;
    if (verb === "offered") member.offered = offset;
    if (verb === "polled") member.read = offset + 1;
    if (verb === "processed" || verb === "passed") member.done = offset + 1;
    const look = verb === "polled" ? "held" : verb;
    if (!HANDLING[look]) continue;
    const effects = verb === "processed" ? trace.stepsOfRecord.get(keyOfId(id)) : [];
    const first = effects?.find((one) => one.verb === verb && one.partition === name);
    records.set(offset, { look: first && first !== step ? "processed again" : look, id });
  }
  return { ...member, assignedAt, firstPoll, records };
}

/** @param {Run} run @param {string} name @param {number} time */
export const membersAt = (run, name, time) =>
  [...run.trace.stepsOfProcess.keys()]
    .map((process) => memberAt(run, process, name, time))
    .filter(({ group }) => group);

/** @typedef {ReturnType<typeof memberAt>} Member */

/** Nobody can tell a member that stands still that its partition has moved on. @param {Member} member @param {Member[]} members Of its group. */
function standingOf({ life, owns, assignedAt }, members) {
  if (owns && members.some((other) => other.assignedAt > assignedAt)) {
    return { tone: "bad", standing: `${life && `${life}, and `}still thinks it owns it` };
  }
  const tone = life.startsWith("✕") ? "bad" : life || !owns ? "warn" : "";
  return { tone, standing: life || (owns ? "owns it" : "does not own it") };
}

/** A member that began below an offset which waited in another's transaction. @param {Run} run @param {Member} member @param {Axis} axis @returns {Child} */
function earlyStartRow({ model, trace }, { process, group, firstPoll }, axis) {
  if (!firstPoll) return false;
  const { time, partition, offset } = firstPoll;
  const offer = trace.steps.findLast(
    (step) => step.verb === "offered" && step.partition === partition && step.time < time,
  );
  if (!offer || offer.process === process || offer.offset <= offset) return false;
  const result = trace.writes.findLast(
    (one) => one.client === offer.process && one.time <= offer.time,
  );
  if (!result) return false;
  const marker = trace.markerAfter(result, model.leaderLogs.at(result.partition, model.end));
  const endedAt = marker && timeOfMarker(model, result.partition, marker);
  const committed = model.groups.at(group, time)?.commits[partition] ?? -1;
  if (committed >= offer.offset || (endedAt ?? Infinity) <= time) return false;
  const words = `${process} began at ${figure(offset)}, while ${offer.process}'s open transaction held offset ${figure(offer.offset)}`;
  const stretch = { base: offset, end: offer.offset, look: "open" };
  const cells = axis.stretch(stretch, words, () => ({ sign: "…" }));
  return row("reason warn", words, strip(26, "log", cells), [offsetWords([stretch])]);
}

/** @param {Member} member @param {Member[]} members Of its group. @param {number} committed @param {Axis} axis */
function memberRow(member, members, committed, axis) {
  const { process, read, done, offered, records } = member;
  const cells = stretchesOf([...records].map(([offset, { look }]) => [offset, look])).map(
    (stretch) => {
      const { sign, title } = HANDLING[stretch.look];
      return axis.stretch(stretch, title, (offset) => {
        const id = records.get(offset)?.id ?? "";
        return { sign, name: `${sign} ${id}`, picks: keyOfId(id) };
      });
    },
  );
  const { tone, standing } = standingOf(member, members);
  return row(
    "member",
    [html("b", {}, `${process} `), html("span", { class: tone }, standing)],
    strip(26, "log", cells),
    [
      read >= 0 ? `read to ${figure(read)}` : "has read nothing",
      done >= 0 && `done to ${figure(done)}`,
      offered > committed && `offset ${figure(offered)} not yet committed by its transaction`,
    ],
  );
}

/** Of any other consumer, only its fetches are known. @param {Run} run @param {string} name @param {number} time @param {Axis} axis */
function readerRows({ trace }, name, time, axis) {
  const fetches = trace.fetches.get(name) ?? [];
  /** @type {Map<string, Fetch[]>} */
  const readers = new Map();
  for (const fetch of fetches.slice(0, countUntil(fetches, time)).reverse()) {
    if (!trace.stepsOfProcess.has(fetch.client)) listIn(readers, fetch.client).push(fetch);
  }
  return [...readers]
    .slice(0, READERS_ON_A_LOG)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([client, own]) => {
      /** @type {Map<number, string>} */
      const looks = new Map();
      for (const { from, end } of own) {
        for (let offset = Math.max(from, axis.first); offset < Math.min(end, axis.last); offset++) {
          looks.set(offset, looks.has(offset) ? "served again" : "served");
        }
      }
      const cells = stretchesOf(looks).map((stretch) =>
        stretch.look === "served"
          ? axis.stretch(stretch, "Served to this client")
          : axis.stretch(stretch, "Served to it more than once", () => ({ sign: "2×" })),
      );
      const figures = [!trace.partial && `served to ${figure(own[0].end)}`];
      return row(
        "member",
        [html("b", {}, `${client} `), "fetches"],
        strip(26, "log", cells),
        figures,
      );
    });
}

/** Those that trail furthest come first. @param {Model} model @param {string} name @param {number} time @param {Axis} axis @param {Run} [run] */
export function consumerRows(model, name, time, axis, run) {
  const members = run ? membersAt(run, name, time) : [];
  const marks = run?.marksAt(name, time) ?? [];
  const groups = model.groups.allAt(time);
  const offsetOf = (/** @type {string} */ id) => groups.get(id)?.commits[name] ?? -1;
  const ids = new Set([
    ...members.map(({ group }) => group),
    ...marks.flatMap(({ kind, finding }) => (GROUP_MARKS[kind] && finding.group) || []),
    ...[...groups.keys()]
      .filter((id) => offsetOf(id) >= 0)
      .sort((a, b) => offsetOf(a) - offsetOf(b)),
  ]);
  const log = model.leaderLogs.at(name, time);
  const more = ids.size - GROUPS_ON_A_LOG;
  return [
    [...ids].slice(0, GROUPS_ON_A_LOG).map((id) => [
      groupRow(id, groups.get(id) ?? null, name, log, axis),
      members
        .filter(({ group }) => group === id)
        .map((one, _, all) => [
          memberRow(one, all, offsetOf(id), axis),
          run && earlyStartRow(run, one, axis),
        ]),
      groupMarkRows(
        marks.filter(({ finding }) => finding.group === id),
        axis,
      ),
    ]),
    groupMarkRows(
      marks.filter(({ finding }) => !finding.group),
      axis,
    ),
    run && readerRows(run, name, time, axis),
    more > 0 && html("p", { class: "quiet" }, `and ${counted(more, "group")} more`),
  ];
}
