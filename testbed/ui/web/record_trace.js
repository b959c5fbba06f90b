// The single records of a replay: each attempt to write one, and what applications did with it.
import { countUntil, listIn } from "./track.js";

/** @import { Model } from "./model.js" */

/** @param {string} partition */
const topicOf = (partition) => partition.slice(0, partition.lastIndexOf("/"));

/** @param {{time: number}} a @param {{time: number}} b */
export const byTime = (a, b) => a.time - b.time;

/** @param {string} id */
export const keyOfId = (id) => `id ${id}`;

/** Whether the log has that record, or had it until retention. @param {Log | null} log @param {number} epoch @param {number} offset */
export const holds = (log, epoch, offset) =>
  log?.spans.some((span) => span.epoch === epoch && span.base <= offset && offset < span.end) ??
  false;

/** @param {PackedAttempt} packed @returns {Attempt} */
function unpackAttempt(packed) {
  const [time, node, client, partition, acks, producer, producerEpoch, sequence, ...rest] = packed;
  const [transactional, names, fault, placedAt, epoch, offset, answeredAt, error] = rest;
  const sender = { node, client: client || "a client", acks, producer, producerEpoch, sequence };
  const fate = { fault, placedAt, epoch, offset, answeredAt, error, repeats: false };
  return { time, partition, transactional, names, ...sender, ...fate };
}

export class RecordTrace {
  /** @type {Attempt[]} */ writes;
  /** @type {AppStep[]} */ steps;
  /** @type {Map<string, Attempt[]>} By partition, those that were appended. */ appended =
    new Map();
  /** @type {Map<string, Marker[]>} By partition, in the order of offsets. */ markers = new Map();
  /** @type {Map<string, Fetch[]>} By partition. */ fetches = new Map();
  /** @type {Map<string, Copy[]>} By key. */ copies = new Map();
  /** @type {Map<string, AppStep[]>} By the key of their record. */ stepsOfRecord = new Map();
  /** @type {Map<string, AppStep[]>} */ stepsOfProcess = new Map();
  /** @type {Map<string, Copy>} */ #logged = new Map();
  #withIds;

  /** @param {TraceDocument | null} document @param {PackedStep[]} steps @param {Model} model */
  constructor(document, steps, model) {
    this.partial = document?.partial ?? false;
    this.#withIds = new Set(document?.withIds);
    this.writes = (document?.writes ?? []).map(unpackAttempt).sort(byTime);
    this.writes.forEach((attempt, number) => this.#addAttempt(attempt, number, model));
    for (const [partition, epoch, offset, producer, commit] of document?.markers ?? []) {
      listIn(this.markers, partition).push({ epoch, offset, producer, commit });
    }
    for (const markers of this.markers.values()) markers.sort((a, b) => a.offset - b.offset);
    for (const [time, client, partition, from, end] of document?.fetches ?? []) {
      listIn(this.fetches, partition).push({ time, client: client || "a client", from, end });
    }
    for (const fetches of this.fetches.values()) fetches.sort(byTime);
    this.steps = steps.map(([time, process, verb, partition, id, offset, detail]) => {
      const words = /^(refused|returned|failed)$/.test(verb) ? model.respelt(detail) : detail;
      return { time, process, verb, partition, id, offset, detail: words };
    });
    for (const step of this.steps) {
      listIn(this.stepsOfProcess, step.process).push(step);
      if (step.id) listIn(this.stepsOfRecord, keyOfId(step.id)).push(step);
    }
  }

  /** @param {Attempt} attempt @param {number} number @param {Model} model */
  #addAttempt(attempt, number, model) {
    const { partition, epoch, placedAt, producer, producerEpoch, sequence } = attempt;
    if (placedAt !== null) {
      // A retry of what an earlier leader wrote lies before the start of this leader's epoch.
      const log = model.logs.at(`${partition}@${attempt.node}`, placedAt + model.samplingDelay);
      const start = log?.spans.find((span) => span.epoch === epoch)?.base ?? 0;
      attempt.repeats =
        attempt.offset < start || Boolean(this.copyAt(partition, epoch, attempt.offset));
      if (!attempt.repeats) listIn(this.appended, partition).push(attempt);
    }
    attempt.names.forEach((name, index) => {
      const key = this.#withIds.has(topicOf(partition))
        ? keyOfId(name)
        : producer >= 0
          ? `${partition} ${producer} ${producerEpoch} ${sequence + index}`
          : `attempt ${number} ${index}`;
      const offset = placedAt === null ? -1 : attempt.offset + index;
      const copy = { attempt, index, name, key, offset };
      listIn(this.copies, key).push(copy);
      if (offset >= 0 && !attempt.repeats)
        this.#logged.set(`${partition} ${epoch} ${offset}`, copy);
    });
  }

  /** @param {string} partition @param {number} epoch @param {number} offset */
  copyAt(partition, epoch, offset) {
    return this.#logged.get(`${partition} ${epoch} ${offset}`);
  }

  /** Those of a record's copies that were appended. @param {string} key */
  loggedCopies(key) {
    return (this.copies.get(key) ?? []).filter(
      ({ attempt, offset }) => offset >= 0 && !attempt.repeats,
    );
  }

  /** @param {string} partition @param {number} epoch @param {number} offset */
  markerAt(partition, epoch, offset) {
    return this.markers.get(partition)?.find((one) => one.offset === offset && one.epoch === epoch);
  }

  /** The marker in that log which ends the attempt's transaction. @param {Attempt} attempt @param {Log | null} log */
  markerAfter({ partition, producer, offset }, log) {
    return this.markers
      .get(partition)
      ?.find(
        (one) =>
          one.offset > offset && one.producer === producer && holds(log, one.epoch, one.offset),
      );
  }

  /** When the process next ended, if it did. @param {string} process @param {number} time */
  endOf(process, time) {
    const steps = this.stepsOfProcess.get(process) ?? [];
    return steps.slice(countUntil(steps, time)).find(({ verb }) => verb === "ended");
  }
}
