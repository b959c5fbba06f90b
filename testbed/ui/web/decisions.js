// A controller tells of a decision as it makes it, which is before the quorum has committed it. One
// that has lost its quorum goes on deciding until it notices, and none of that takes effect.
import { countUntil } from "./track.js";

/** @import { Model } from "./model.js" */

// Each of these changes a partition's roles, or whether a broker is fenced.
const DECISION =
  /^(elected_|leaderless|leadership_handed|isr_(shrank|expanded)|broker_(un)?fenced)/;
// A sample bears the time at which it began, so it may show what happened this much later.
const SAMPLE_SECONDS = 0.25;

/** How many controllers run, and whether that is a majority. @param {Model} model @param {number} time */
export function quorumAt(model, time) {
  const voters = [...model.nodes.allAt(time).values()].filter(({ controller }) => controller);
  const running = voters.filter(({ state }) => state !== "down" && state !== "paused").length;
  return { voters: voters.length, running, hasMajority: 2 * running > voters.length };
}

/**
 * The samples that show other metadata than the one before, in order. The first of a partition or a
 * node shows no change, so it is no evidence for a decision that came after it began.
 * @param {Model} model
 */
function metadataChanges(model) {
  const fencings = [...model.nodes.points.values()].map((points) =>
    points.filter(({ value }, i) => value?.fenced !== points[i - 1]?.value?.fenced),
  );
  return [...model.partitions.points.values(), ...fencings]
    .flatMap((points) => points.map(({ time }, i) => ({ time: i ? time : time - SAMPLE_SECONDS })))
    .sort((a, b) => a.time - b.time);
}

/** When the samples show that the decider was out of office, if they do. @param {Model} model @param {Happening} decision */
function endOfTerm(model, { node, time }) {
  const looks = model.nodes.points.get(String(node)) ?? [];
  const later = looks.slice(countUntil(looks, time));
  const end = later.find(({ value }) => value?.term === -1 && value.state !== "unreachable");
  return end?.time ?? (quorumAt(model, model.end).hasMajority ? undefined : model.end);
}

/**
 * The happenings of a real cluster. A decision after which the metadata stood still for the rest of
 * its controller's term says that it was not committed.
 * @param {Model} model @returns {Happening[]}
 */
export function withUncommittedMarked(model) {
  const changes = metadataChanges(model);
  return model.happenings.map((line) => {
    if (!DECISION.test(line.kind)) return line;
    const end = endOfTerm(model, line);
    if (end === undefined || end < line.time) return line;
    if (countUntil(changes, end) > countUntil(changes, line.time - SAMPLE_SECONDS)) return line;
    const text = `proposed this, but no quorum committed it: “${line.text}”`;
    return { ...line, kind: "uncommitted", text };
  });
}
