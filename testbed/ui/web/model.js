// A recording, which can say how the cluster looked at any time.
import { clipped, common, joined, missingFrom, without } from "./spans.js";
import { countUntil, listIn, Tracks } from "./track.js";

/** @param {PackedLog} packed @returns {Log} */
function unpack([start, end, highWatermark, lastStable, leads, ...epochs]) {
  const spans = [];
  for (let i = 0; i < epochs.length; i += 2) {
    spans.push({ epoch: epochs[i], base: epochs[i + 1], end: epochs[i + 3] ?? end });
  }
  return { start, end, highWatermark, lastStable, leads, spans };
}

export class Model {
  begin = 0;
  end = 0;
  serial = 0;
  samplingDelay = 0;
  samplesEveryChange = false;
  shortened = false;
  /** @type {Tracks<NodeLook>} */ nodes = new Tracks();
  /** @type {Tracks<true>} */ links = new Tracks();
  /** @type {Tracks<Roles>} */ partitions = new Tracks();
  /** @type {Tracks<Log>} */ logs = new Tracks();
  /** @type {Tracks<LeaderView>} By the keys of `logs`. */ leaderViews = new Tracks();
  /** @type {Tracks<Log>} By node. */ raftLogs = new Tracks();
  /** @type {Tracks<GroupLook>} */ groups = new Tracks();
  /** @type {Happening[]} */ happenings = [];
  /** @type {Map<string, Truncation[]>} By the keys of `logs`. */ truncations = new Map();

  /** @type {Tracks<Log>} The log of each partition's newest leader, which decides what exists. */
  leaderLogs = new Tracks();
  /** @type {Map<string, (Span & {time: number, acks?: number})[]>} */ #acknowledged = new Map();
  /** @type {Map<string, {time: number}[]>} When each name ceased to mean the same partition. */
  #deletions = new Map();

  /** Adds what is new. @param {RecordingDocument} update */
  merge(update) {
    if (this.serial === 0) this.begin = update.begin;
    this.end = update.end;
    this.serial = update.serial;
    this.samplingDelay = update.samplingDelay;
    this.samplesEveryChange = update.samplesEveryChange ?? false;
    this.shortened = update.shortened;
    this.nodes.merge(update.nodes);
    this.links.merge(update.links);
    this.groups.merge(update.groups);
    this.leaderViews.merge(update.leaderViews ?? {});
    for (const [id, points] of Object.entries(update.raftLogs ?? {})) {
      for (const [time, packed] of points) this.raftLogs.add(id, time, packed && unpack(packed));
    }
    this.#mergePartitions(update);
    this.happenings = this.happenings.concat(
      update.happenings.map((line) =>
        /^(fault|healed)$/.test(line.kind) ? line : { ...line, text: this.respelt(line.text) },
      ),
    );
    for (const [name, ranges] of Object.entries(update.acknowledged)) {
      const known = listIn(this.#acknowledged, name);
      for (const [time, epoch, base, end, acks] of ranges)
        known.push({ time, epoch, base, end, acks });
    }
    return this;
  }

  /** @param {RecordingDocument} update */
  #mergePartitions(update) {
    /** @type {{time: number, name: string, log: Log | null}[]} */
    const leaderships = [];
    for (const [name, points] of Object.entries(update.partitions)) {
      for (const [time, roles] of points) {
        const before = this.partitions.at(name, time);
        this.partitions.add(name, time, roles);
        if (!before || before.topicId === roles?.topicId) continue;
        listIn(this.#deletions, name).push({ time });
        leaderships.push({ time, name, log: null });
      }
    }
    for (const [key, points] of Object.entries(update.logs)) {
      for (const [time, packed] of points) {
        const log = packed && unpack(packed);
        const before = this.logs.at(key, time);
        this.logs.add(key, time, log);
        if (!log) continue;
        if (log.leads >= 0) leaderships.push({ time, name: key.split("@")[0], log });
        const spans = before ? missingFrom(clipped(before.spans, before.start), log) : [];
        if (spans.length > 0) listIn(this.truncations, key).push({ time, spans });
      }
    }
    for (const { time, name, log } of leaderships.sort((a, b) => a.time - b.time)) {
      const newest = this.leaderLogs.at(name, time)?.leads ?? -1;
      if (!log || log.leads >= newest) this.leaderLogs.add(name, time, log);
    }
  }

  /**
   * Brokers and clients write orders-0, as Kafka does. The page writes orders/0, as faults do.
   * Quoted names, paths and the names of topics stay as they are.
   * @param {string} text
   */
  respelt(text) {
    const known = this.partitions.points;
    return text.replace(/"[^"]*"|(?<![\w./-])([\w.-]+)-(\d+)(?![\w/-])/g, (word, topic, index) =>
      known.has(`${topic}/${index}`) && !known.has(`${word}/0`) ? `${topic}/${index}` : word,
    );
  }

  /** When the picture first shows the effect of what happened then. @param {number} time */
  firstSampleAfter(time) {
    let first = time + this.samplingDelay;
    for (const tracks of [this.nodes, this.links, this.partitions, this.logs, this.groups]) {
      for (const points of tracks.points.values()) {
        first = Math.min(first, points[countUntil(points, time)]?.time ?? first);
      }
    }
    return first;
  }

  /**
   * Records that were acknowledged in an earlier epoch, and that the newest leader lacks.
   * @param {string} name @param {number} time
   */
  lostAt(name, time) {
    const leader = this.leaderLogs.at(name, time);
    const acknowledged = this.#acknowledged.get(name);
    if (!leader || !acknowledged) return [];
    const deletions = this.#deletions.get(name) ?? [];
    const since = deletions[countUntil(deletions, time) - 1]?.time ?? -Infinity;
    const earlier = acknowledged.filter(
      (span) => span.epoch < leader.leads && span.time > since && span.time <= time,
    );
    const lost = missingFrom(joined(earlier), leader);
    return lost.length > 0 ? without(lost, this.#notYetSampled(name, time)) : lost;
  }

  /**
   * A deposed leader that runs on may have acknowledged more than its last sample shows. Those
   * records would seem to be on no replica.
   * @param {string} name @param {number} time @returns {Span[]}
   */
  #notYetSampled(name, time) {
    return (this.partitions.at(name, time)?.replicas ?? []).flatMap((broker) => {
      const log = this.logs.at(`${name}@${broker}`, time);
      const runs = this.nodes.at(String(broker), time)?.state.endsWith("ready");
      return log && log.leads >= 0 && runs
        ? { epoch: log.leads, base: log.end, end: Infinity }
        : [];
    });
  }

  /** Whether what left a log then went with its disk, and was not truncated. @param {string} name @param {number} broker @param {number} time */
  wentWithDisk(name, broker, time) {
    if (this.nodes.at(String(broker), time)?.state === "down") return true;
    // It may have been started again at once.
    return (
      this.samplesEveryChange &&
      !this.happenings.some(
        (line) =>
          line.kind === "truncated" &&
          line.node === broker &&
          line.partition === name &&
          line.time >= time,
      )
    );
  }

  /** With which acks these were acknowledged. @param {string} name @param {Span[]} spans */
  acksOf(name, spans) {
    const known = spans.length > 0 ? this.#acknowledged.get(name) : [];
    const ranges = known?.filter((range) => common([range], spans).length > 0);
    const values = [...new Set(ranges?.map(({ acks }) => acks))];
    if (values.length !== 1 || values[0] === undefined) return "mixed";
    return values[0] === 1 ? "1" : "all";
  }

  /** The times at which what is lost may have changed, in order. @param {string} name */
  changesOf(name) {
    const replicas = new Set(
      this.partitions.points.get(name)?.flatMap(({ value }) => value?.replicas ?? []),
    );
    const points = [...replicas].flatMap((id) => [
      ...(this.logs.points.get(`${name}@${id}`) ?? []),
      ...(this.nodes.points.get(String(id)) ?? []),
    ]);
    return [...points, ...(this.#acknowledged.get(name) ?? [])]
      .map(({ time }) => time)
      .sort((a, b) => a - b);
  }

  /** Records from the group's offsets to the high watermarks. @param {GroupLook} group @param {number} time */
  lagOf(group, time) {
    let lag = 0;
    for (const [name, offset] of Object.entries(group.commits)) {
      lag += Math.max((this.leaderLogs.at(name, time)?.highWatermark ?? 0) - offset, 0);
    }
    return lag;
  }
}
