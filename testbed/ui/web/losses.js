// Why acknowledged records are gone, as far as the elections show it. The audit, which reads the
// whole ledger and the logs, has the last word.
import { missingFrom, sizeOf } from "./spans.js";

/** @import { Model } from "./model.js" */

/** @param {string[]} elections Their kinds, since the records were written. @param {boolean} powerWasCut */
function causeOf(elections, powerWasCut) {
  if (elections.includes("elected_uncleanly")) {
    return {
      cause: "A replica that lacked them was made leader in an unclean election.",
      advice: "Set unclean.leader.election.enable=false, and wait for a replica that has them.",
    };
  }
  // Any other election picks a replica with all that was below the high watermark, so these never were.
  if (elections.length > 0 && !elections.includes("elected_by_recovery")) {
    return {
      cause:
        "With acks=1 the leader acknowledged them before its followers had them. " +
        "Then one of those followers was elected.",
      advice: "Set acks=all, with min.insync.replicas=2.",
    };
  }
  if (powerWasCut) {
    return {
      cause: "They were only in the page cache of the replicas that lost power.",
      advice: "Set flush.messages=1, or keep replicas that fail apart and min.insync.replicas=2.",
    };
  }
  return {
    cause:
      "Every replica in the ISR lost its copy. If one of those leads again, any other replicas " +
      "truncate theirs to match.",
    advice:
      "Keep three replicas and min.insync.replicas=2, and let one recover before the next fails.",
  };
}

/** One for each leader epoch whose records the partition lost. @param {Model} model @param {string} name */
export function lossesOf(model, name) {
  const lost = model.lostAt(name, model.end);
  const leaders = model.leaderLogs.points.get(name) ?? [];
  return [...new Set(lost.map(({ epoch }) => epoch))].map((epoch) => {
    const spans = lost.filter((span) => span.epoch === epoch);
    const successor = leaders.find(
      ({ value }) => value && value.leads > epoch && missingFrom(spans, value).length > 0,
    );
    const time = successor?.time ?? model.end;
    // The last sample from before the first of them was written.
    const since = leaders.findLast(
      ({ value }) => value && value.leads <= epoch && value.end <= spans[0].base,
    );
    const meanwhile = model.happenings.filter((line) => line.time >= (since?.time ?? 0));
    const elections = meanwhile.filter(({ partition, text }) => {
      const begun = partition === name ? Number(/leads in epoch (\d+)/.exec(text)?.[1]) : NaN;
      return begun > epoch && begun <= (successor?.value?.leads ?? Infinity);
    });
    const powerWasCut = meanwhile.some(
      (line) => line.kind === "fault" && line.time <= time && /^power-cut/i.test(line.text),
    );
    const kinds = elections.map(({ kind }) => kind);
    return {
      name,
      time,
      count: sizeOf(spans),
      ...causeOf(kinds, powerWasCut),
    };
  });
}
