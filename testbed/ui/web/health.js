// What a partition can do for its clients. The metadata alone does not tell: without a controller
// it goes on naming a leader and an ISR that are long dead.
import { countUntil, listIn } from "./track.js";
import { counted, idList } from "./words.js";

/** @import { Model } from "./model.js" */

/** The worst first, each with its tone. */
export const HEALTH_TONES = {
  offline: "bad",
  "below minimum ISR": "bad",
  stalled: "bad",
  unknown: "warn",
  "under-replicated": "warn",
  healthy: "good",
};

/**
 * @typedef {object} Health
 * @property {keyof typeof HEALTH_TONES} state The worst that applies.
 * @property {boolean} underReplicated
 * @property {string} effect On clients, if there is one.
 * @property {string} reason
 */

/** @type {WeakMap<Happening[], Map<string, Happening[]>>} By the keys of `Model.logs`. */
const leaseEvents = new WeakMap();

/** @param {Model} model @param {number} time @param {string} replica */
function hasLostLease({ happenings }, time, replica) {
  const byReplica = leaseEvents.get(happenings) ?? new Map();
  if (!leaseEvents.has(happenings)) {
    for (const line of happenings.filter(({ kind }) => /^(lease_|leading)/.test(kind))) {
      listIn(byReplica, `${line.partition}@${line.node}`).push(line);
    }
    leaseEvents.set(happenings, byReplica);
  }
  const events = byReplica.get(replica) ?? [];
  return events[countUntil(events, time) - 1]?.kind === "lease_lost";
}

/** @param {Model} model @param {number} time @param {Roles} roles @param {string} name @returns {Health} */
export function healthOf(model, time, { leader, isr, elr, minIsr, replicas }, name) {
  const stateOf = (/** @type {number} */ id) => model.nodes.at(String(id), time)?.state;
  /** @type {(id: number, peer: number) => string} Why it cannot serve that peer, if it cannot. */
  const absence = (id, peer) => {
    if (stateOf(id) === "down" || stateOf(id) === "paused") return `${stateOf(id)}`;
    const isCut = [`${id} ${peer} cut`, `${peer} ${id} cut`].some((key) =>
      model.links.at(key, time),
    );
    return isCut ? `cut off from ${peer < 0 ? "the clients" : "the leader"}` : "";
  };
  const absent = isr.filter((id) => absence(id, leader));
  const underReplicated = isr.length - absent.length < replicas.length;
  /** @type {(state: Health["state"], effect?: string, reason?: string) => Health} */
  const health = (state, effect = "", reason = "") => ({ state, underReplicated, effect, reason });

  const nothing = "no reads or writes";
  if (leader < 0) {
    const eligible = elr.length > 0 ? ` It waits for one of the ELR, ${idList(elr)}.` : "";
    const reason = `There is no leader: no live replica is known to hold every record below the high watermark.`;
    return health("offline", nothing, reason + eligible);
  }
  if (absence(leader, -1)) {
    const reason = `The leader, broker ${leader}, is ${absence(leader, -1)}, and no other is elected.`;
    return health("offline", nothing, reason);
  }
  if (hasLostLease(model, time, `${name}@${leader}`)) {
    const reason = `The leader, broker ${leader}, refuses clients: it hears neither the controller nor its whole ISR, so it may have been replaced.`;
    return health("offline", nothing, reason);
  }
  // A full disk, or a quorum of its own that has no leader, also makes a node unready.
  const look = model.nodes.at(String(leader), time);
  if (look?.state === "not-ready" && !look.controller && !look.troubles.includes("disk full")) {
    const reason = `The leader, broker ${leader}, is not ready: no controller has admitted it yet, or it cannot write.`;
    return health("offline", nothing, reason);
  }
  if (isr.length < minIsr) {
    return health(
      "below minimum ISR",
      "acks=all is refused",
      `The ISR has ${counted(isr.length, "replica")} and min.insync.replicas is ${minIsr}, so the ` +
        "leader answers NOT_ENOUGH_REPLICAS. It still takes acks=1, but consumers see nothing new " +
        "until another replica has caught up.",
    );
  }
  if (absent.length > 0) {
    return health(
      "stalled",
      "acks=all is not acknowledged",
      `Broker ${absent[0]} is ${absence(absent[0], leader)} but still in the ISR. The high ` +
        "watermark stands still until it returns, or the controller changes the ISR.",
    );
  }
  if (look?.state !== "ready") return health("unknown");
  return health(underReplicated ? "under-replicated" : "healthy");
}
