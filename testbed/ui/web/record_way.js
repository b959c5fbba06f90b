// One record's whole way in words, from its producer to its effect.
import { timeOfMarker, unaskedCommit } from "./marks.js";
import { byTime, holds } from "./record_trace.js";
import { leaderViewWords } from "./replay_card.js";
import { acksWords, figure, idList } from "./words.js";

/** @import { Model } from "./model.js" */
/** @import { Run } from "./run.js" */
/** @typedef {{time: number, tone: string, text: string}} WayLine */

const FETCHES_TOLD = 4;

/** @type {(time: number, tone: string, text: string) => WayLine} */
const wayLine = (time, tone, text) => ({ time, tone, text });

/** @type {Record<string, (step: AppStep) => [tone: string, words: string]>} */
const STEP_WORDS = {
  sent: ({ partition, detail }) => [
    "",
    `sends it to ${partition}, with ${acksWords(Number(detail))}.`,
  ],
  refused: ({ detail }) => ["bad", `cannot even buffer it: ${detail}`],
  returned: ({ detail }) => ["warn", `sees the attempt fail: ${detail}.`],
  unconfirmed: () => ["warn", "takes it for sent once it is written to the socket."],
  failed: ({ detail }) => ["bad", `gives it up: ${detail}`],
  polled: ({ partition, offset }) => ["", `polls it from ${partition}, offset ${figure(offset)}.`],
  marked: () => ["warn", "marks its id as seen, before the work."],
  processed: () => ["good", "processes it."],
  passed: () => ["warn", "passes over it, because its id is marked as seen."],
  thrown: () => ["bad", "fails to process it."],
};

/** @param {Run} run @param {string} key */
function applicationLines({ trace }, key) {
  const steps = trace.stepsOfRecord.get(key) ?? [];
  return steps.flatMap((step, i) => {
    const { time, process, verb, partition } = step;
    /** @param {AppStep} other */
    const alike = (other) => other.verb === verb && other.partition === partition;
    const again = steps.slice(0, i).some(alike);
    const lines = [];
    if (verb === "processed" && again)
      lines.push(wayLine(time, "bad", `${process} processes it again.`));
    else if (STEP_WORDS[verb]) {
      const [tone, words] = STEP_WORDS[verb](step);
      lines.push(wayLine(time, tone, `${process} ${words}`));
    }
    const before = steps.slice(0, i).findLast((other) => other.process === process);
    if (verb === "transmitted" && before?.verb === "returned") {
      lines.push(wayLine(time, "warn", `${process} retries it.`));
    }
    // What happened to the process while it had the record in hand, or before it could commit.
    const own = trace.stepsOfProcess.get(process) ?? [];
    const next = steps.slice(i + 1).find((other) => other.process === process)?.time ?? Infinity;
    const inHand = /^(polled|marked|sent|buffered|transmitted|returned)$/.test(verb);
    const comesAgain = steps.slice(i + 1).find(({ verb }) => verb === "polled" || verb === "sent");
    const following = own[own.indexOf(step) + 1]?.time ?? Infinity;
    const until = inHand ? next : Math.min(next, Math.max(comesAgain?.time ?? 0, following));
    for (const event of own.slice(own.indexOf(step))) {
      if (event.time > until) break;
      if (event.verb === "stalled")
        lines.push(wayLine(event.time, "warn", `${process} stands still.`));
      if (event.verb === "revoked" && event.partition === partition && !inHand) {
        lines.push(wayLine(event.time, "warn", `${process} lets go of ${partition}.`));
      }
      if (event.verb !== "ended") continue;
      const held = inHand ? ", with the record in hand" : "";
      lines.push(wayLine(event.time, "bad", `${process} has ${event.detail}${held}.`));
      break;
    }
    return lines;
  });
}

/** Who had it when it was acknowledged, and who should have. Only the simulator's samples are exact. @param {Model} model @param {Copy} copy @param {number} time */
function holderWords(model, { attempt, offset }, time) {
  const { partition, epoch, node } = attempt;
  const roles = model.partitions.at(partition, time);
  const has = (/** @type {number} */ id) =>
    holds(model.logs.at(`${partition}@${id}`, time), epoch, offset);
  if (!roles || !model.samplesEveryChange || !has(node)) return "";
  const view = model.leaderViews.at(`${partition}@${node}`, time);
  const differs = view && (String(view.isr) !== String(roles.isr) || view.proposed);
  const deposed = roles.epoch > epoch ? ", and this broker no longer leads" : "";
  return (
    ` It is on ${idList(roles.replicas.filter(has).sort((a, b) => a - b))}. The controller's ISR is ${idList(roles.isr)}${deposed}.` +
    (differs ? ` The broker's own is ${leaderViewWords(view).replace("ISR ", "")}.` : "")
  );
}

/** @param {Run} run @param {Copy} copy */
function attemptLines({ model, trace }, copy) {
  const { time, node, client, partition, acks, producer, sequence, fault, ...rest } = copy.attempt;
  const { placedAt, answeredAt, error, epoch, repeats } = rest;
  const lines = [];
  if (!trace.stepsOfProcess.has(client)) {
    lines.push(wayLine(time, "", `${client} sends it to broker ${node}, with ${acksWords(acks)}.`));
  }
  if (fault) lines.push(wayLine(time, "warn", `A fault strikes its request: ${fault}.`));
  const numbers =
    producer < 0
      ? "It has no sequence number"
      : `Producer id ${producer}, sequence ${sequence + copy.index}`;
  const place = `offset ${figure(copy.offset)} of ${partition}`;
  const other = trace.copyAt(partition, epoch, copy.offset);
  const isMistaken = repeats && other && other.key !== copy.key;
  if (placedAt !== null && isMistaken) {
    const words = `takes it for a retry of ${other.name}, which has the same producer id and sequence, and writes nothing.`;
    lines.push(wayLine(placedAt, "bad", `Broker ${node} ${words}`));
  } else if (placedAt !== null && repeats) {
    lines.push(
      wayLine(
        placedAt,
        "good",
        `Broker ${node} knows it by its sequence, at ${place}, and writes nothing.`,
      ),
    );
  } else if (placedAt !== null) {
    lines.push(
      wayLine(
        placedAt,
        "",
        `Broker ${node} appends it at ${place}, in epoch ${epoch}. ${numbers}.`,
      ),
    );
  }
  if (answeredAt !== null && error)
    lines.push(wayLine(answeredAt, "warn", `Broker ${node} answers ${error}.`));
  if (answeredAt !== null && !error) {
    const holders = isMistaken ? "" : holderWords(model, copy, answeredAt);
    lines.push(wayLine(answeredAt, "good", `Broker ${node} acknowledges it.${holders}`));
  }
  return lines;
}

/** @param {Model} model @param {Copy} copy */
function replicaLines(model, { attempt, offset }) {
  const { partition, epoch } = attempt;
  const placedAt = attempt.placedAt ?? attempt.time;
  const lines = [];
  for (const broker of model.partitions.at(partition, placedAt)?.replicas ?? []) {
    let had = false;
    for (const { time, value } of model.logs.points.get(`${partition}@${broker}`) ?? []) {
      const has = holds(value, epoch, offset) && offset >= (value?.start ?? 0);
      if (had && !has && value) {
        const down = model.wentWithDisk(partition, broker, time);
        const expired = offset < value.start;
        if (!expired) {
          lines.push(
            wayLine(
              time,
              "bad",
              down ? `It is gone from broker ${broker}'s disk.` : `Broker ${broker} truncates it.`,
            ),
          );
        } else if (value.leads >= 0) {
          lines.push(
            wayLine(
              time,
              "warn",
              `Broker ${broker} deletes it: the log now starts at ${figure(value.start)}.`,
            ),
          );
        }
      }
      had = has;
    }
  }
  const leaderLogs = model.leaderLogs.points.get(partition) ?? [];
  const usurper = leaderLogs.find(
    ({ value }) =>
      value && value.leads > epoch && offset >= value.start && !holds(value, epoch, offset),
  );
  if (usurper && usurper.time >= placedAt) {
    const leader = model.partitions.at(partition, usurper.time)?.leader;
    lines.push(
      wayLine(
        usurper.time,
        "bad",
        `Broker ${leader} leads in epoch ${usurper.value?.leads}, without it.`,
      ),
    );
  }
  return lines;
}

/** @param {Run} run @param {Copy} copy */
function readingLines({ model, trace }, { attempt, offset }) {
  const { partition, epoch } = attempt;
  const isThere = (/** @type {number} */ time) =>
    holds(model.leaderLogs.at(partition, time + model.samplingDelay), epoch, offset);
  const lines = (trace.fetches.get(partition) ?? [])
    .filter(
      ({ time, client, from, end }) =>
        from <= offset && offset < end && !trace.stepsOfProcess.has(client) && isThere(time),
    )
    .slice(0, FETCHES_TOLD)
    .map(({ time, client }) => wayLine(time, "", `It is served to ${client}.`));

  const marker =
    attempt.transactional && trace.markerAfter(attempt, model.leaderLogs.at(partition, model.end));
  const endedAt = marker && timeOfMarker(model, partition, marker);
  if (marker && endedAt) {
    const words = `A marker at offset ${figure(marker.offset)} of ${partition} ${marker.commit ? "commits" : "aborts"} its transaction`;
    lines.push(
      unaskedCommit({ model, trace }, attempt)
        ? wayLine(endedAt, "bad", `${words}, which ${attempt.client} has not asked for.`)
        : wayLine(endedAt, marker.commit ? "good" : "warn", `${words}.`),
    );
  }
  for (const [id, points] of model.groups.points) {
    let passed = false;
    for (const { time, value } of points) {
      const committed = value?.commits[partition] ?? -1;
      if (committed < 0 || committed > offset === passed || !isThere(time)) continue;
      passed = !passed;
      const words = passed
        ? `moves past it, to ${figure(committed)}`
        : `goes back to ${figure(committed)}`;
      lines.push(
        wayLine(
          time,
          passed ? "" : "bad",
          `Group ${id}'s committed offset in ${partition} ${words}.`,
        ),
      );
    }
  }
  return lines;
}

/** @param {Run} run @param {string} key @returns {WayLine[]} */
export function wayOf(run, key) {
  const offers = run.trace.loggedCopies(key).flatMap(({ attempt, offset }) => {
    const offer = run.trace.steps.find(
      (step) =>
        step.verb === "offered" && step.partition === attempt.partition && step.offset > offset,
    );
    return offer
      ? wayLine(
          offer.time,
          "",
          `${offer.process} adds offset ${figure(offer.offset)} to its transaction.`,
        )
      : [];
  });
  return [
    ...applicationLines(run, key),
    ...(run.trace.copies.get(key) ?? []).flatMap((copy) => attemptLines(run, copy)),
    ...run.trace
      .loggedCopies(key)
      .flatMap((copy) => [...replicaLines(run.model, copy), ...readingLines(run, copy)]),
    ...offers,
  ].sort(byTime);
}
