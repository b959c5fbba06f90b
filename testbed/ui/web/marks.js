// Puts each finding where the picture shows it. The audit dates a finding by its first cause, when
// most of its records may not exist yet. Here each record gets the time from which its trouble can
// be seen, and the finding the last of those times.
import { holds, keyOfId } from "./record_trace.js";
import { clipped, joined, sizeOf, without } from "./spans.js";

/** @import { Model } from "./model.js" */
/** @import { RecordTrace } from "./record_trace.js" */
/** @typedef {{model: Model, trace: RecordTrace, sends: Map<string, Send[]>}} Evidence */

const SAME_MOMENT_SECONDS = 1;

/** @param {{epoch: number, offset: number}[]} records */
export const spansOfMarks = (records) =>
  joined(records.map(({ epoch, offset }) => ({ epoch, base: offset, end: offset + 1 })));

/** @param {{time: number, value: Log | null}[] | undefined} logs @param {Marker} marker */
const firstBelowWatermark = (logs, { epoch, offset }) =>
  logs?.find(({ value }) => value && holds(value, epoch, offset) && offset < value.highWatermark)
    ?.time;

/** It ends its transaction only once the high watermark has passed it. @param {Model} model @param {string} partition @param {Marker} marker */
export const timeOfMarker = (model, partition, marker) =>
  firstBelowWatermark(model.leaderLogs.points.get(partition), marker);

/** When the followers that keep up knew that too. @param {Model} model @param {string} partition @param {Marker} marker */
function timeOfMarkerOnReplicas(model, partition, marker) {
  const ended = timeOfMarker(model, partition, marker);
  if (ended === undefined) return ended;
  const times = (model.partitions.at(partition, ended)?.isr ?? []).flatMap(
    (broker) => firstBelowWatermark(model.logs.points.get(`${partition}@${broker}`), marker) ?? [],
  );
  return Math.max(ended, ...times.filter((time) => time - ended < SAME_MOMENT_SECONDS));
}

/**
 * The commit of a lesson's write, if its producer had not asked for one since.
 * @param {Pick<Evidence, "model" | "trace">} evidence @param {Attempt} attempt
 */
export function unaskedCommit({ model, trace }, attempt) {
  const steps = attempt.transactional && trace.stepsOfProcess.get(attempt.client);
  if (!steps) return undefined;
  const marker = trace.markerAfter(attempt, model.leaderLogs.at(attempt.partition, model.end));
  const time = marker?.commit ? timeOfMarker(model, attempt.partition, marker) : undefined;
  if (!marker || time === undefined) return undefined;
  const asked = steps.some(
    (step) => step.verb === "committing" && attempt.time <= step.time && step.time <= time,
  );
  return asked ? undefined : { time, offset: marker.offset, client: attempt.client };
}

/** When it had reached its log and its transaction, if any, had ended. @param {Evidence} evidence @param {Copy} copy */
function settledAt({ model, trace }, { attempt }) {
  if (attempt.repeats) return attempt.placedAt ?? attempt.time;
  const log = model.leaderLogs.at(attempt.partition, model.end);
  const marker = attempt.transactional && trace.markerAfter(attempt, log);
  return (
    (marker && timeOfMarkerOnReplicas(model, attempt.partition, marker)) ||
    (attempt.placedAt ?? attempt.time)
  );
}

/** @param {Evidence} evidence @param {Mark} mark @param {Copy} copy */
function originalOf({ model, trace }, { partition }, copy) {
  const log = model.leaderLogs.at(partition, model.end);
  /** @param {Copy} other */
  const precedes = ({ attempt, offset }) =>
    attempt.partition === partition &&
    offset < copy.offset &&
    holds(log, attempt.epoch, offset) &&
    !(attempt.transactional && trace.markerAfter(attempt, log)?.commit === false);
  const byId = trace.loggedCopies(copy.key).find(precedes);
  if (byId || copy.key === keyOfId(copy.name)) return byId;
  // Without ids the audit goes by contents.
  for (const attempt of trace.appended.get(partition)?.toReversed() ?? []) {
    const index = attempt.names.indexOf(copy.name);
    const other = index >= 0 && trace.copyAt(partition, attempt.epoch, attempt.offset + index);
    if (other && precedes(other)) return other;
  }
}

/** Not while a consumer still holds it, nor before the group's offset has passed it. @param {Evidence} evidence @param {Mark} mark */
function skippedAt({ model, trace }, { key, partition, offset, finding }) {
  const last = trace.stepsOfRecord.get(key)?.findLast((step) => step.partition === partition);
  const held = last?.verb === "polled" || last?.verb === "marked";
  const dropped = held ? (trace.endOf(last.process, last.time)?.time ?? model.end) : last?.time;
  const passed = model.groups.points
    .get(finding.group)
    ?.find(({ value }) => (value?.commits[partition] ?? -1) > offset);
  return Math.max(dropped ?? -Infinity, passed?.time ?? -Infinity);
}

/** The audit names those that came too early. Behind them lie the records that they overtook. @param {Evidence} evidence @param {Mark[]} marks */
function overtakenBy({ trace }, marks) {
  const { partition, finding, epoch, offset } = marks[0];
  const client = trace.copyAt(partition, epoch, offset)?.attempt.client;
  const firstSent = (/** @type {string} */ key) => trace.copies.get(key)?.[0].attempt.time ?? 0;
  /** @type {Mark[]} */
  const overtaken = [];
  for (const attempt of trace.appended.get(partition) ?? []) {
    if (attempt.client !== client || attempt.offset <= offset) continue;
    for (let place = attempt.offset; place < attempt.offset + attempt.names.length; place++) {
      const { key, name } = /** @type {Copy} */ (trace.copyAt(partition, attempt.epoch, place));
      const sent = firstSent(key);
      if (sent === attempt.time) continue;
      const ahead = marks.filter((mark) => mark.offset < place && firstSent(mark.key) > sent);
      if (ahead.length === 0) continue;
      const time = attempt.placedAt ?? attempt.time;
      const where = { partition, epoch: attempt.epoch, offset: place };
      overtaken.push({ kind: "overtaken", finding, time, key, name, ...where });
    }
  }
  return overtaken;
}

/** @param {Evidence} evidence @param {Finding} finding @param {Finding["records"][number]} record @returns {Mark} */
function markOf(evidence, finding, [id, epoch, offset, auditTime]) {
  const { model, trace } = evidence;
  const logged =
    offset >= 0
      ? trace.copyAt(finding.partition, epoch, offset)
      : trace.loggedCopies(keyOfId(id))[0];
  // A record that was taken for a retry has the offset of another.
  const copy =
    trace.copies
      .get(keyOfId(id))
      ?.find((one) => one.offset === offset && logged && logged.name !== id) ?? logged;
  const key = copy?.key ?? keyOfId(id);
  const where =
    offset < 0 && copy
      ? { partition: copy.attempt.partition, epoch: copy.attempt.epoch, offset: copy.offset }
      : { partition: offset >= 0 ? finding.partition : "", epoch, offset };
  /** @type {Mark} */
  const mark = { kind: finding.kind, finding, time: 0, key, name: copy?.name ?? id, ...where };
  const steps = trace.stepsOfRecord.get(key) ?? [];

  const times = [auditTime ?? (steps.length > 0 ? model.begin : finding.time)];
  if (copy) times.push(copy.attempt.placedAt ?? model.begin);
  if (mark.kind === "lost" && copy)
    times.push(copy.attempt.answeredAt ?? 0, settledAt(evidence, copy));
  if (mark.kind === "duplicated" && copy) {
    mark.original = originalOf(evidence, mark, copy);
    times.push(settledAt(evidence, copy), settledAt(evidence, mark.original ?? copy));
  }
  if (mark.kind === "skipped") {
    // The audit misses a commit whose answer never left.
    if (steps.length > 0) times.shift();
    times.push(skippedAt(evidence, mark));
  }
  if (mark.kind === "processed_twice") {
    times.push(steps.filter(({ verb }) => verb === "processed")[1]?.time ?? model.begin);
  }
  if (mark.kind === "abandoned") {
    const sent = steps.findLast(({ verb }) => verb === "sent");
    const send = evidence.sends.get(sent?.process ?? "")?.findLast((one) => one.key === key);
    const { time, state } = send?.states.at(-1) ?? { time: model.begin };
    // With acks=0 it lies in the socket until a fault breaks the connection.
    const reset = model.happenings.find((line) => line.kind === "fault" && line.time >= time);
    times.push(state === "unconfirmed" && !copy ? (reset?.time ?? time) : time);
  }
  if (mark.kind === "half_transaction") times.push(finding.time);
  mark.time = Math.min(Math.max(...times, model.begin), model.end);
  return mark;
}

/** The model finds by itself what a new leader lacks. This waits for the sample that shows it. @param {Model} model @param {Mark[]} marks */
function awaitLoss(model, marks) {
  const { partition } = marks[0];
  const spans = spansOfMarks(marks);
  const missing = (/** @type {number} */ time) => without(spans, model.lostAt(partition, time));
  const from = Math.max(...marks.map(({ time }) => time));
  if (missing(model.end).length > 0 && missing(from).length > 0) return;
  const time = model.changesOf(partition).find((at) => at >= from && missing(at).length === 0);
  for (const mark of marks) mark.kind = "lost in the logs";
  if (missing(from).length > 0) marks[marks.length - 1].time = time ?? model.end;
}

/** All that has been below the high watermark of some leader. @param {Model} model @param {string} partition @param {number} time */
export function onceBelowWatermark(model, partition, time) {
  /** @type {Map<number, Span[]>} */
  const byLeader = new Map();
  for (const { time: at, value } of model.leaderLogs.points.get(partition) ?? []) {
    if (at > time) break;
    if (value) byLeader.set(value.leads, clipped(value.spans, value.start, value.highWatermark));
  }
  return joined([...byLeader.values()].flat());
}

/** An anomaly that names no records is about these. @param {Evidence} evidence @param {Finding} finding @returns {Finding["records"]} */
function recordsImplied({ model, trace }, finding) {
  if (finding.kind === "hanging_transaction") {
    const open = [...trace.appended.values()].flat().find((attempt) => {
      const log = model.leaderLogs.at(attempt.partition, finding.time);
      return attempt.transactional && !trace.markerAfter(attempt, log);
    });
    finding.partition = open?.partition ?? "";
    return open ? [[open.names[0], open.epoch, open.offset, finding.time]] : [];
  }
  const offset = Number(/\boffset (\d+)/.exec(finding.cause)?.[1] ?? 0);
  const spans = onceBelowWatermark(model, finding.partition, finding.time);
  const [span] = finding.kind === "Monotone" ? spans.slice(-1) : clipped(spans, offset, offset + 1);
  if (!span || !/^(Complete|Durable|Monotone)$/.test(finding.kind)) return [];
  const name = trace.copyAt(finding.partition, span.epoch, span.end - 1)?.name ?? "";
  return [[name, span.epoch, span.end - 1, finding.time]];
}

/** Sets the time of each finding, and returns the marks of all. @param {Evidence} evidence @param {Finding[]} findings */
export function placeFindings(evidence, findings) {
  const { model } = evidence;
  const marks = findings.flatMap((finding) => {
    finding.time = Math.min(Math.max(finding.time, model.begin), model.end);
    const records =
      finding.records.length > 0 ? finding.records : recordsImplied(evidence, finding);
    const own = records.map((record) => markOf(evidence, finding, record));
    if (own.length === 0) return own;
    if (finding.kind === "lost") awaitLoss(model, own);
    if (finding.kind === "reordered") own.push(...overtakenBy(evidence, own));
    finding.time = Math.max(...own.map(({ time }) => time));
    if (model.samplingDelay > 0)
      finding.time = Math.min(model.firstSampleAfter(finding.time), model.end);
    return own;
  });
  // One fault that strikes several partitions is shown at one moment.
  const times = findings.map((finding) => {
    const alike = findings.filter(
      ({ cause, time }) => cause === finding.cause && time - finding.time < SAME_MOMENT_SECONDS,
    );
    return Math.max(...alike.map(({ time }) => time));
  });
  findings.forEach((finding, i) => (finding.time = times[i]));
  return marks;
}

/** How many of a finding's records the picture shows at that time. @param {Model} model @param {Mark[]} marks Its own. @param {number} time */
export function countShown(model, marks, time) {
  if (marks[0]?.kind !== "lost in the logs") {
    return marks.filter((mark) => mark.time <= time && mark.kind !== "overtaken").length;
  }
  const spans = spansOfMarks(marks);
  return sizeOf(spans) - sizeOf(without(spans, model.lostAt(marks[0].partition, time)));
}
