// What a replay knows of a partition's single records: who wrote them, their transactions, and what
// the findings say of them.
import { offsetWords, row, shortName, stretchesOf, strip } from "./cells.js";
import { svg } from "./dom.js";
import { onceBelowWatermark, unaskedCommit } from "./marks.js";
import { holds } from "./record_trace.js";
import { clipped, missingFrom, sizeOf, without } from "./spans.js";
import { counted, figure } from "./words.js";

/** @import { Axis, RecordAt } from "./cells.js" */
/** @import { Run } from "./run.js" */

/** @type {Record<string, {sign: string, words: string}>} */
const RECORD_MARKS = {
  lost: { sign: "✕", words: "acknowledged, and lost" },
  abandoned: { sign: "✕", words: "counted as sent, and not stored" },
  duplicated: { sign: "2×", words: "written again" },
  reordered: { sign: "»", words: "ahead of an earlier record" },
  overtaken: { sign: "«", words: "overtaken" },
  half_transaction: { sign: "½", words: "consumed without its other half" },
  hanging_transaction: { sign: "!", words: "in a transaction that never ends" },
};
/** @type {Record<string, {sign: string, title: string}>} */
const TRANSACTION_LOOKS = {
  open: { sign: "…", title: "Of an open transaction: read_committed consumers wait here" },
  commits: { sign: "●", title: "Of a committed transaction" },
  aborted: {
    sign: "⊘",
    title: "Of an aborted transaction: only read_uncommitted consumers see it",
  },
  ended: { sign: "?", title: "Its transaction has ended, and the marker was not seen" },
  "marker commits": { sign: "C", title: "The marker that commits a transaction" },
  "marker aborted": { sign: "A", title: "The marker that aborts a transaction" },
};
const MOST_LINKS = 60;

/** Names the cells of a partition. @param {Run} run @param {string} name @returns {RecordAt} */
export const recordsOf =
  ({ trace }, name) =>
  (epoch, offset) => {
    const copy = trace.copyAt(name, epoch, offset);
    if (copy) return { name: copy.name || "(empty)", picks: copy.key };
    const marker = trace.markerAt(name, epoch, offset);
    return { name: marker && (marker.commit ? "COMMIT" : "ABORT") };
  };

/** The record at an offset of the newest leader, or else of another replica. @param {Run} run @param {string} name @param {number} offset @param {number} time */
export function copyShownAt({ model, trace }, name, offset, time) {
  const replicas = model.partitions.at(name, time)?.replicas ?? [];
  const logs = [
    model.leaderLogs.at(name, time),
    ...replicas.map((id) => model.logs.at(`${name}@${id}`, time)),
  ];
  const spans = [...logs.flatMap((log) => log?.spans ?? []), ...model.lostAt(name, time)];
  const [span] = clipped(spans, offset, offset + 1);
  return span && trace.copyAt(name, span.epoch, offset);
}

/** At the closest scale only. @param {Run} run @param {string} name @param {number} time @param {Axis} axis */
export function senderRow(run, name, time, axis) {
  if (!axis.named) return false;
  const columns = [];
  for (let offset = axis.first; offset < axis.last; offset++) {
    const copy = copyShownAt(run, name, offset, time);
    if (!copy) continue;
    const { client, producer, producerEpoch, sequence } = copy.attempt;
    const lines =
      producer < 0
        ? [client, "no seq"]
        : [`id ${producer}·${producerEpoch}`, `seq ${sequence + copy.index}`];
    const x = axis.x(offset + 0.5);
    columns.push(
      lines.map((line, i) => svg("text", { x, y: 10 + 12 * i }, shortName(line, axis.cellWidth))),
    );
  }
  return (
    columns.length > 0 &&
    row("senders", "Producer id·epoch, sequence", strip(25, "ruler", columns), [])
  );
}

/** @param {Run} run @param {string} name @param {number} time @param {Axis} axis */
export function transactionRow({ model, trace }, name, time, axis) {
  const log = model.leaderLogs.at(name, time);
  const writes = trace.appended.get(name)?.filter(({ transactional }) => transactional) ?? [];
  if (!log || writes.length === 0) return false;
  /** @type {Map<number, string>} */
  const looks = new Map();
  /** @type {Map<number, Copy | undefined>} */
  const copies = new Map();
  for (const attempt of writes) {
    const [base, end] = [attempt.offset, attempt.offset + attempt.names.length];
    if (end <= axis.first || base >= axis.last || !holds(log, attempt.epoch, base)) continue;
    const marker = trace.markerAfter(attempt, log);
    const hasEnded = marker && (marker.offset < log.highWatermark || base < log.lastStable);
    const undecided = base < log.lastStable ? "ended" : "open";
    for (let offset = Math.max(base, axis.first); offset < Math.min(end, axis.last); offset++) {
      looks.set(offset, hasEnded ? (marker.commit ? "commits" : "aborted") : undecided);
      copies.set(offset, trace.copyAt(name, attempt.epoch, offset));
    }
  }
  for (const { epoch, offset, commit } of trace.markers.get(name) ?? []) {
    if (offset < axis.first || offset >= axis.last || !holds(log, epoch, offset)) continue;
    looks.set(offset, commit ? "marker commits" : "marker aborted");
  }
  const cells = stretchesOf(looks).map((stretch) => {
    const { sign, title } = TRANSACTION_LOOKS[stretch.look];
    const word = stretch.look.replace("commits", "committed").replace(/marker .*/, "marker");
    return axis.stretch(stretch, title, (offset) => {
      return { sign, name: `${sign} ${word}`, picks: copies.get(offset)?.key };
    });
  });
  const figures = ["open", "aborted"].map((wanted) => {
    const count = [...looks.values()].filter((look) => look === wanted).length;
    return count > 0 && `${figure(count)} ${wanted} in view`;
  });
  return row("transactions", "Transactions", strip(26, "log", cells), figures);
}

/** @param {Run} run @param {string} name @param {number} time @param {Axis} axis */
export function unaskedCommitRow(run, name, time, axis) {
  if (run.trace.steps.length === 0) return false;
  const commit = run.trace.appended
    .get(name)
    ?.filter(({ offset }) => axis.has(offset))
    .map((attempt) => unaskedCommit(run, attempt))
    .find((one) => one && one.time <= time);
  if (!commit) return false;
  const words = `${commit.client} had not asked to commit this transaction`;
  const stretch = { base: commit.offset, end: commit.offset + 1, look: "mark" };
  const cell = axis.stretch(stretch, words, () => ({ sign: "C", name: "COMMIT" }));
  return row("reason warn", words, strip(26, "log", cell), [offsetWords([stretch])]);
}

/** Findings that differ in their cause share a row, which then counts more than a caption. @param {Mark[]} marks @param {string} words */
export function markLabel(marks, words) {
  const findings = new Set(marks.map(({ finding }) => finding)).size;
  return `${counted(marks.length, "record")} ${words}${findings > 1 ? `, in ${findings} findings` : ""}`;
}

/** An arc from each duplicate back to its original. @param {Mark[]} marks @param {Axis} axis */
function duplicateLinks(marks, axis) {
  const step = Math.ceil(marks.length / MOST_LINKS) * (axis.perCell > 1 ? axis.perCell : 1);
  const x = (/** @type {number} */ offset) =>
    axis.x(Math.min(Math.max(offset + 0.5, axis.first), axis.last));
  return marks.map(({ offset, original }, i) => {
    if (!original || i % step !== 0 || offset < axis.first || original.offset >= axis.last)
      return false;
    const [from, to] = [x(original.offset), x(offset)];
    return svg("path", { class: "link", d: `M${from} 22C${from} 35 ${to} 35 ${to} 22` });
  });
}

/** @param {Run} run @param {string} name @param {number} time @param {Axis} axis */
export function markRows(run, name, time, axis) {
  const shown = run.marksAt(name, time);
  return Object.entries(RECORD_MARKS).map(([kind, { sign, words }]) => {
    const marks = shown.filter((mark) => mark.kind === kind);
    if (marks.length === 0) return false;
    /** @type {(records: {offset: number, name: string, key: string}[], look: string, sign: string, title: string) => Child} */
    const draw = (records, look, sign, title) => {
      const byOffset = new Map(records.map((record) => [record.offset, record]));
      return stretchesOf(records.map(({ offset }) => [offset, look])).map((stretch) =>
        axis.stretch(stretch, title, (offset) => {
          const record = byOffset.get(offset);
          return { sign, name: `${sign} ${record?.name}`, picks: record?.key };
        }),
      );
    };
    const originals = marks.flatMap(({ original }) => original ?? []);
    const picture = strip(
      originals.length > 0 ? 33 : 26,
      "log",
      duplicateLinks(marks, axis),
      draw(originals, "original", "1", "The first copy"),
      draw(marks, `mark ${kind}`, sign, words),
    );
    const tone = marks.some(({ finding }) => finding.fails) ? "bad" : "warn";
    const ranges = marks.map(({ offset }) => ({ base: offset, end: offset + 1 }));
    return row(`marked ${tone}`, markLabel(marks, words), picture, [offsetWords(ranges)]);
  });
}

/** The dangers that two of the simulator's invariants are about. @param {Run} run @param {string} name @param {Roles} roles @param {number} time @param {Axis} axis */
export function invariantRows(run, name, roles, time, axis) {
  const { model, about } = run;
  const kinds = about.findings.flatMap(({ kind, partition }) => (partition === name ? kind : []));
  if (!kinds.some((kind) => /^(Complete|Durable|Monotone)$/.test(kind))) return false;
  const promised = onceBelowWatermark(model, name, time);
  /** @type {(spans: Span[], label: string) => Child} */
  const rowOf = (spans, label) =>
    spans.length > 0 &&
    row("marked bad", label, strip(26, "log", axis.cells(spans, "doomed", recordsOf(run, name))), [
      offsetWords(spans),
    ]);
  const leader = model.leaderLogs.at(name, time);
  if (kinds.includes("Monotone") && leader) {
    const above = without(clipped(promised, leader.highWatermark), missingFrom(promised, leader));
    return rowOf(above, `! The HW has fallen back by ${figure(sizeOf(above))}`);
  }
  return [...roles.isr, ...roles.elr].map((broker) => {
    const log = model.logs.at(`${name}@${broker}`, time);
    const lacking = log ? missingFrom(promised, log) : [];
    const records = counted(sizeOf(lacking), "record");
    return rowOf(lacking, `! Broker ${broker} may lead, yet lacks ${records} from below the HW`);
  });
}
