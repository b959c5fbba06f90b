// A replay: one or several runs, and the place in them that the reader has reached.
import { showCharts } from "./charts.js";
import { byId, html, inputById, onClicks, show } from "./dom.js";
import { showFindings } from "./findings_view.js";
import { showLesson } from "./lesson_view.js";
import { PAGE_SIZE } from "./partition_list.js";
import { Picture, scrollToRecords } from "./picture.js";
import { Run } from "./run.js";
import { isFinding, isHeadline, storyAbout } from "./story.js";
import { showCaption, showEvents } from "./story_view.js";
import { showTimeline } from "./timeline_view.js";
import { countUntil } from "./track.js";
import { clockWords, isInternal } from "./words.js";

const VERDICTS = { ok: ["good", "✓"], failed: ["bad", "✕"], inconclusive: ["warn", "?"] };
// Played by events, a story takes as long to watch whether it lasted 50 ms or a minute.
const BY_EVENTS = { restSeconds: 1.2, shortestGap: 0.3, longestGap: 3 };
/** @type {Record<string, [action: string, argument?: string]>} */
const KEYS = {
  " ": ["play"],
  ArrowLeft: ["back"],
  ArrowRight: ["step"],
  Home: ["rewind"],
  End: ["end"],
  f: ["next-finding"],
  c: ["compare"],
  "+": ["look", "in"],
  "=": ["look", "in"],
  "-": ["look", "out"],
  ",": ["pick-neighbour", "-1"],
  ".": ["pick-neighbour", "1"],
};

/** Whether the element that has the focus needs that key itself. @param {KeyboardEvent} event */
function ownsKey({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog, select, input[type=search]")) return true;
  return key === " " && target.matches("button, input[type=checkbox]");
}

export class Player {
  #runs;
  #run;
  #picture = new Picture(() => this.#draw());
  #compares = false;
  #time = 0;
  /** @type {Happening | undefined} Several may share a time, so stepping keeps its own place. */
  #entry;
  /** @type {Happening[]} The part of the story that is listed. */ #listed = [];
  #place = -1;
  #animation = 0;

  /** @param {PageDocument["runs"]} runs */
  constructor(runs) {
    this.#runs = runs.map((run) => new Run(run));
    this.#run = this.#runs[0];
    const { lesson } = this.#run.about;
    document.body.classList.add("replay");
    byId("player").hidden = byId("scrubber").hidden = false;
    byId("compare").hidden = runs.length !== 2;
    inputById("speed").value = lesson ? "events" : "1";
    showLesson(lesson);
    this.#listen();
    this.#open(0);
  }

  #listen() {
    /** @type {(change: (argument: string) => void) => (argument: string) => void} */
    const drawn = (change) => (argument) => {
      change(argument);
      this.#draw();
    };
    /** @type {Record<string, (argument: string) => void>} */
    const actions = {
      play: () => (this.#animation ? this.#goTo(this.#time, this.#entry) : this.#play()),
      rewind: () => this.#goTo(this.#run.model.begin),
      end: () => this.#goTo(this.#run.model.end),
      back: () => this.#goToEntry(this.#place - (this.#entry ? 1 : 0)),
      step: () => this.#goToEntry(this.#place + 1),
      "next-finding": () => this.#goToNextFinding(),
      "go-to-entry": (index) => this.#goToEntry(Number(index)),
      "go-to-finding": (index) => this.#goToFinding(this.#run.about.findings[Number(index)]),
      "go-to-time": (seconds) => this.#goTo(this.#run.model.begin + Number(seconds) + 1e-9),
      "open-run": (index) => this.#open(Number(index)),
      compare: drawn(() => (this.#compares = !this.#compares && this.#runs.length === 2)),
      pick: drawn((key) => this.#picture.pick(key)),
      "pick-neighbour": drawn((by) =>
        this.#picture.pickNeighbour(this.#run, this.#time, Number(by)),
      ),
      look: drawn((words) => {
        const [change, partition] = words.split(" ");
        this.#picture.look(this.#run, this.#time, change, partition);
      }),
    };
    onClicks(actions);
    inputById("routine").oninput = window.onresize = () => this.#draw();
    inputById("slider").oninput = () => actions["go-to-time"](inputById("slider").value);
    document.addEventListener("keydown", (event) => {
      const [action, argument = ""] = KEYS[event.key] ?? KEYS[event.key.toLowerCase()] ?? [];
      if (!action || ownsKey(event) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[action](argument);
    });
  }

  /** @param {number} index */
  #open(index) {
    const elapsed = this.#time - this.#run.model.begin;
    const { about, model, trace } = (this.#run = this.#runs[index]);
    document.title = `${about.title} · Highwater`;
    document.body.classList.toggle("passed", about.verdict === "ok");
    show("title", about.title);
    show(
      "introduction",
      about.introduction,
      model.shortened && " Its oldest part was not kept.",
      trace.partial && " Of its single records, only those near findings were kept.",
    );
    this.#showRuns();
    showTimeline(this.#run);
    Object.assign(inputById("slider"), { max: model.end - model.begin });
    inputById("next-finding").disabled = about.findings.length === 0;

    if (this.#compares) return this.#goTo(model.begin + elapsed);
    const finding = about.findings.find(({ fails }) => fails) ?? about.findings[0];
    if (finding) return this.#goToFinding(finding);
    this.#picture.focus(this.#run);
    this.#goTo(model.end);
  }

  /** @param {number} time @param {Happening} [entry] */
  #goTo(time, entry) {
    cancelAnimationFrame(this.#animation);
    this.#animation = 0;
    this.#time = this.#run.within(time);
    this.#entry = entry;
    this.#draw();
  }

  /** @param {number} place */
  #goToEntry(place) {
    const entry = this.#listed[place];
    if (entry?.finding) return this.#goToFinding(entry.finding);
    this.#goTo(entry?.time ?? (place < 0 ? -Infinity : Infinity), entry);
  }

  /** @param {Finding} finding */
  #goToFinding(finding) {
    this.#picture.focus(this.#run, finding);
    this.#goTo(
      finding.time,
      this.#run.story.find((line) => line.finding === finding),
    );
    scrollToRecords(finding);
  }

  #goToNextFinding() {
    const next =
      this.#listed.slice(this.#place + 1).find(isFinding) ?? this.#listed.find(isFinding);
    if (next?.finding) this.#goToFinding(next.finding);
  }

  #play() {
    const { begin, end } = this.#run.model;
    if (this.#time >= end) this.#goTo(begin);
    let last = performance.now();
    let rest = 0;
    const advance = () => {
      const now = performance.now();
      const passed = (now - last) / 1000;
      last = now;
      const speed = inputById("speed").value;
      if (speed !== "events") {
        this.#time += passed * Number(speed);
        this.#entry = undefined;
      } else if ((rest -= passed) <= 0 && this.#approachNextEntry(passed)) {
        rest = BY_EVENTS.restSeconds;
      }
      if (this.#time >= end && rest <= 0) return this.#goTo(end);
      this.#animation = requestAnimationFrame(advance);
      this.#draw();
    };
    advance();
  }

  /** Returns whether it has arrived. @param {number} passed Seconds on the reader's clock. */
  #approachNextEntry(passed) {
    const { begin, end } = this.#run.model;
    const next = this.#listed[this.#place + 1];
    const gap = (next?.time ?? end) - (this.#listed[this.#place]?.time ?? begin);
    const takes = Math.min(Math.max(gap, BY_EVENTS.shortestGap), BY_EVENTS.longestGap);
    this.#time = Math.min(this.#time + (passed * gap) / takes, next?.time ?? end);
    this.#entry = next && this.#time >= next.time ? next : undefined;
    return this.#entry !== undefined;
  }

  #draw() {
    const run = this.#run;
    const { model, story, series } = run;
    const isSampled = !this.#entry || this.#entry.finding;
    const time = isSampled ? this.#time : model.firstSampleAfter(this.#time);
    const other = this.#compares ? this.#runs.find((one) => one !== run) : undefined;
    showCharts(series, time, run.fraction(time), "");
    showFindings(run, time);
    const shown = this.#picture.show(run, time, other);

    // Or a step would pass over the first events of a partition that is still to be created.
    const absent = [...model.partitions.points.keys()]
      .filter((name) => !isInternal(name) && !model.partitions.at(name, time))
      .slice(0, PAGE_SIZE - shown.length);
    this.#listed = storyAbout(story, [...shown, ...absent], inputById("routine").checked);
    const stepped = this.#entry ? this.#listed.indexOf(this.#entry) : -1;
    // At the start, the events of the very first moment are still to be stepped through.
    const passed = this.#time > model.begin ? countUntil(this.#listed, this.#time) : 0;
    this.#place = stepped >= 0 ? stepped : passed - 1;
    showEvents(this.#listed, this.#place, model, false);
    const earlier = this.#listed.slice(0, this.#place + 1).findLast(isHeadline);
    showCaption(this.#entry, earlier, model);

    const clock = `${clockWords(this.#time, model)} of ${clockWords(model.end, model)}`;
    Object.assign(inputById("slider"), { value: this.#time - model.begin, ariaValueText: clock });
    show("clock", clock);
    show("play", this.#animation ? "Pause" : "Play");
    byId("compare").setAttribute("aria-pressed", String(this.#compares));
  }

  #showRuns() {
    const tabs = this.#runs.map((run, index) => {
      const { name, outcome, verdict } = run.about;
      const [tone, sign] = VERDICTS[verdict];
      const words = [
        name && html("b", {}, name),
        html("span", { class: tone }, `${sign} ${outcome}`),
      ];
      if (this.#runs.length === 1) return html("div", {}, words);
      const pressed = String(run === this.#run);
      return html(
        "button",
        { "data-do": "open-run", "data-with": index, "aria-pressed": pressed },
        words,
      );
    });
    show("runs", tabs);
  }
}
