// One run of a replay, with all that the page derives from its document.
import { seriesOf } from "./charts.js";
import { withUncommittedMarked } from "./decisions.js";
import { placeFindings } from "./marks.js";
import { Model } from "./model.js";
import { byTime, RecordTrace } from "./record_trace.js";
import { sendsOf } from "./sends.js";
import { storyOf } from "./story.js";
import { listIn } from "./track.js";

const CHART_STEPS = 120;
const SHORTEST_CHART_STEP = { real: 1, simulated: 0.4 };
const SUPERSEDING = /^(isr_|elected|leaderless)/;

/**
 * No picture lies between two changes that are committed together, so they make one step.
 * @param {Happening[]} happenings
 */
function withSimultaneousJoined(happenings) {
  /** @type {Map<string, Happening>} */
  const firsts = new Map();
  return happenings.filter((line) => {
    if (!SUPERSEDING.test(line.kind)) return true;
    const key = `${line.time} ${line.partition} ${line.kind.startsWith("isr_")}`;
    const first = firsts.get(key);
    if (first) first.text += `; then ${line.text}`;
    else firsts.set(key, line);
    return !first;
  });
}

export class Run {
  /** @type {Map<string, Mark[]>} By partition. Those of no log have the empty name. */
  marksIn = new Map();
  /** @type {Map<Finding, Mark[]>} */ marksOf = new Map();

  /** @param {PageDocument["runs"][number]} document */
  constructor({ about, recording, trace, steps }) {
    this.about = about;
    const model = (this.model = new Model().merge(recording));
    if (model.samplingDelay > 0) model.happenings = withUncommittedMarked(model);
    // An audit may have started a stopped cluster again.
    model.happenings = withSimultaneousJoined(
      model.happenings.filter(({ time }) => time <= model.end).sort(byTime),
    );
    for (const note of about.notes) note.time = this.within(note.time);
    for (const finding of about.findings) finding.cause = model.respelt(finding.cause);
    this.trace = new RecordTrace(trace, steps, model);
    this.sends = sendsOf(this.trace);
    this.marks = placeFindings(this, about.findings);
    for (const finding of about.findings) this.marksOf.set(finding, []);
    for (const mark of this.marks) {
      listIn(this.marksIn, mark.partition).push(mark);
      this.marksOf.get(mark.finding)?.push(mark);
    }
    this.story = storyOf(model.happenings, about);

    const shortest = SHORTEST_CHART_STEP[model.samplingDelay > 0 ? "real" : "simulated"];
    const count = Math.min(Math.floor((model.end - model.begin) / shortest), CHART_STEPS) || 1;
    this.series = seriesOf(model, model.begin, model.end, count);
    if (model.groups.points.size === 0) this.series.pop();
  }

  /** @param {number} time */
  within(time) {
    return Math.min(Math.max(time, this.model.begin), this.model.end);
  }

  /** From 0 at its beginning to 1 at its end. @param {number} time */
  fraction(time) {
    const { begin, end } = this.model;
    return (this.within(time) - begin) / (end - begin || 1);
  }

  /** Those that can be seen by that time. @param {string} partition @param {number} time */
  marksAt(partition, time) {
    return this.marksIn.get(partition)?.filter((mark) => mark.time <= time) ?? [];
  }
}
