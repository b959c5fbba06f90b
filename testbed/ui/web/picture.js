// The picture of a replay at one moment, of one run or of two side by side, and where in it the
// reader is looking.
import { Axis } from "./cells.js";
import { showCluster } from "./cluster_view.js";
import { byId, html, show } from "./dom.js";
import { showGroups } from "./groups_view.js";
import { PartitionList } from "./partition_list.js";
import { producerRows } from "./producers_view.js";
import { isAboutRaft, raftCard } from "./raft_view.js";
import { copyShownAt } from "./record_rows.js";
import { axisOfSight, changedSight, replayCard } from "./replay_card.js";
import { showWay } from "./way_view.js";
import { isInternal } from "./words.js";

/** @import { Run } from "./run.js" */
/** @import { Sight } from "./replay_card.js" */

/** @param {Run} run @param {number} time */
const onePartitionOfEachMember = ({ trace }, time) =>
  [...trace.stepsOfProcess.values()].flatMap(
    (steps) =>
      steps.findLast((step) => step.verb === "assigned" && step.time <= time)?.partition ?? [],
  );

/** Whether any node or link ever changes. @param {Run} run */
const hasTroubledNodes = ({ model }) =>
  model.links.points.size > 0 || [...model.nodes.points.values()].some(({ length }) => length > 1);

/** On a small screen they may lie beneath its edge, or the player. @param {Finding} finding */
export function scrollToRecords({ fails, kind }) {
  const failing = ".marked.bad, .row:has(.doomed, .lost, .abandoned)";
  const rows = kind === "pause" ? ".row.member" : fails ? failing : `.marked, ${failing}`;
  const card = [...document.querySelectorAll("main article")].find((one) =>
    one.querySelector(rows),
  );
  // The records come last, so that they win if there is no room for both.
  const wanted = [...document.querySelectorAll(".reason"), ...(card?.querySelectorAll(rows) ?? [])];
  for (const row of wanted) row.scrollIntoView({ block: "nearest" });
}

export class Picture {
  #partitions;
  /** @type {Map<string, Sight>} By partition. */ #sights = new Map();
  /** @type {Map<string, Axis>} Of the partitions that were last drawn. */ #axes = new Map();
  /** @type {Finding | undefined} */ #finding;
  #picked = ""; // A record's key.

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#partitions = new PartitionList(redraw);
  }

  /** Brings a finding's records into view, and picks the first. @param {Run} run @param {Finding} [finding] */
  focus(run, finding) {
    const marks = (finding && run.marksOf.get(finding)) ?? [];
    const first = marks.find(({ kind }) => kind === "overtaken") ?? marks[0];
    const truncated = [...run.model.truncations.keys()].map((key) => key.split("@")[0]);
    this.#partitions.feature([
      first?.partition || finding?.partition || "",
      ...(finding?.kind === "pause" ? onePartitionOfEachMember(run, finding.time) : []),
      ...run.about.findings.map(({ partition }) => partition),
      ...truncated.filter((name) => !isInternal(name)),
    ]);
    this.#finding = finding;
    this.#sights.clear();
    if (first) this.#picked = first.key;
    byId("partitions").scrollTop = 0;
  }

  /** @param {string} key */
  pick(key) {
    this.#picked = key;
  }

  /** The picked record's last place in a partition that is drawn. @param {Run} run @param {string} [name] */
  #pickedCopy(run, name) {
    return run.trace
      .loggedCopies(this.#picked)
      .findLast(({ attempt }) =>
        name ? attempt.partition === name : this.#axes.has(attempt.partition),
      );
  }

  /** @param {Run} run @param {number} time @param {string} change @param {string} [partition] By default that of the picked record, or the first. */
  look(run, time, change, partition) {
    const name = partition ?? this.#pickedCopy(run)?.attempt.partition ?? [...this.#axes.keys()][0];
    const axis = this.#axes.get(name);
    const end = Math.max(
      ...[run.model.leaderLogs.at(name, time), ...run.model.lostAt(name, time)].map(
        (one) => one?.end ?? 0,
      ),
    );
    if (axis)
      this.#sights.set(name, changedSight(axis, change, this.#pickedCopy(run, name)?.offset, end));
  }

  /** Picks the record before or after, and keeps it in view. @param {Run} run @param {number} time @param {number} by */
  pickNeighbour(run, time, by) {
    const copy = this.#pickedCopy(run);
    const sends = [...run.sends.values()].find((own) =>
      own.some(({ key }) => key === this.#picked),
    );
    if (!copy && sends) {
      const place = sends.findLastIndex(({ key }) => key === this.#picked);
      return this.pick((sends[place + by] ?? sends[place]).key);
    }
    const name = copy?.attempt.partition ?? [...this.#axes.keys()][0];
    const axis = this.#axes.get(name);
    if (!axis) return;
    // It passes over markers, and over other copies of the same record.
    for (
      let tries = 0, offset = copy ? copy.offset + by : axis.first;
      tries < axis.length;
      tries++, offset += copy ? by : 1
    ) {
      const next =
        (copy && run.trace.copyAt(name, copy.attempt.epoch, offset)) ??
        copyShownAt(run, name, offset, time);
      if (!next || next.key === this.#picked) continue;
      if (!axis.has(offset + 0.5)) this.#sights.set(name, Axis.centred(axis.scale, offset));
      return this.pick(next.key);
    }
  }

  /** Returns the partitions that it drew. @param {Run} run @param {number} time @param {Run} [other] It is drawn at the same time since its beginning. */
  show(run, time, other) {
    const labelOf = (/** @type {Run} */ { about }) => (other ? about.name.split(":")[0] : "");
    const sides = [{ run, time, label: labelOf(run) }];
    if (other) {
      const then = other.within(time - run.model.begin + other.model.begin);
      sides.push({ run: other, time: then, label: labelOf(other) });
    }
    const picked = this.#picked;

    // A lesson in which all nodes stay well needs the room for its clients.
    byId("cluster").hidden = run.about.lesson !== null && !hasTroubledNodes(run);
    showCluster(run.model, time);
    showGroups(run.model, time);
    if (run.about.lesson) byId("groups").hidden = true; // Its one group is on the logs.
    byId("producers").hidden = run.sends.size === 0;
    show(
      "producers",
      sides.map((side) => producerRows(side.run, side.time, picked, side.label)),
    );
    byId("metadata").hidden = !isAboutRaft(run);
    show(
      "metadata",
      isAboutRaft(run) && sides.map((side) => raftCard(side.run, side.time, side.label)),
    );
    showWay(sides, picked);

    this.#axes.clear();
    return this.#partitions.show(run.model, time, false, (name, roles) => {
      const sight = this.#sights.get(name) ?? "affected";
      // The run that went wrong says where to look in both.
      const guide = sides.find((side) => side.run.marksAt(name, side.time).length > 0) ?? sides[0];
      const axis = axisOfSight(guide.run, name, roles, guide.time, sight, this.#finding);
      this.#axes.set(name, axis);
      return sides.map((side, place) => {
        const own = side.run.model.partitions.at(name, side.time);
        if (!own)
          return html(
            "p",
            { class: "empty" },
            `${side.label}: there is no ${name} at this moment.`,
          );
        const options = { picked, label: side.label, sight: place === 0 ? sight : undefined };
        return replayCard(side.run, name, own, side.time, axis, options);
      });
    });
  }
}
