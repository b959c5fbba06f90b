// Each producer's records, in the order in which it was given them, and where each of them is.
import { Axis, row, stretchesOf } from "./cells.js";
import { html } from "./dom.js";
import { stateOfSend } from "./sends.js";
import { countUntil } from "./track.js";
import { acksWords, counted, figure } from "./words.js";

/** @import { Run } from "./run.js" */

const PRODUCERS_SHOWN = 3;
/** @type {Record<SendState, {look: string, sign: string, title: string}>} */
export const SEND_LOOKS = {
  waiting: { look: "waiting", sign: "‖", title: "The call blocks, for metadata or for room" },
  buffered: { look: "buffered", sign: "", title: "In the producer's buffer" },
  "in flight": { look: "flying", sign: "→", title: "Sent, and not yet answered" },
  unanswered: { look: "flying", sign: "→", title: "It reached a broker, which has not answered" },
  "to be retried": { look: "retrying", sign: "↻", title: "An attempt failed" },
  acknowledged: { look: "acknowledged", sign: "✓", title: "A broker has acknowledged it" },
  unconfirmed: { look: "unconfirmed", sign: "?", title: "Sent with acks=0, which has no answer" },
  refused: { look: "failed", sign: "←", title: "Refused" },
  failed: { look: "failed", sign: "←", title: "The producer gave up" },
  dropped: { look: "dropped", sign: "↯", title: "Unfinished when the process ended" },
};
const ALWAYS_COUNTED = ["buffered", "in flight", "retried", "refused", "acknowledged"];
const COUNTED_IN_LEDGER = ["unanswered", "retried", "refused", "acknowledged"];

/** @param {Run} run @param {string} producer @param {Send[]} sends Until now. @param {number} time @param {string} picked @param {string} label */
function producerRow(run, producer, sends, time, picked, label) {
  const abandoned = new Set(
    run.marks.flatMap((mark) => (mark.kind === "abandoned" && mark.time <= time ? mark.key : [])),
  );
  const states = sends.map((send) => stateOfSend(send, time));
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const name of run.trace.stepsOfProcess.has(producer) ? ALWAYS_COUNTED : COUNTED_IN_LEDGER)
    counts.set(name, 0);
  for (const { state, attempts } of states) {
    for (const name of attempts > 1 ? [state, "retried"] : [state])
      counts.set(name, (counts.get(name) ?? 0) + 1);
  }

  const lostPlaces = sends.flatMap(({ key }, place) => (abandoned.has(key) ? place : []));
  const pickedPlace = sends.findLastIndex(({ key }) => key === picked);
  const unsettled = states.findIndex(({ state }) => /waiting|buffered|flight|retried/.test(state));
  const axis =
    lostPlaces.length > 0
      ? Axis.around(lostPlaces[0], lostPlaces[lostPlaces.length - 1] + 1)
      : pickedPlace >= 0 && unsettled < 0
        ? Axis.around(pickedPlace, pickedPlace + 1)
        : Axis.endingAt(
            Math.min(...[unsettled, pickedPlace, sends.length].filter((place) => place >= 0)),
            sends.length,
          );

  const stretches = stretchesOf(
    states.map(({ state, attempts }, place) => [
      place,
      abandoned.has(sends[place].key) ? "abandoned" : state + (attempts > 1 ? "+" : ""),
    ]),
  );
  const cells = stretches.map((stretch) => {
    const again = stretch.look.endsWith("+");
    const { look, sign, title } = SEND_LOOKS[
      /** @type {SendState} */ (stretch.look.replace("+", ""))
    ] ?? {
      look: "mark abandoned",
      sign: "✕",
      title: "The application counts it as sent, and no log has it",
    };
    const shown = again && look === "acknowledged" ? "↻" : sign;
    return axis.stretch(
      { ...stretch, look: again ? `${look} again` : look },
      again ? `${title}, after a retry` : title,
      (place) => {
        return { sign: shown, name: `${shown} ${sends[place].name}`, picks: sends[place].key };
      },
    );
  });

  const acks = [...new Set(sends.map((send) => acksWords(send.acks)))].join(", ");
  const tallies = [...counts].map(([name, count]) =>
    html("span", { class: count === 0 && "quiet", "data-state": name }, `${figure(count)} ${name}`),
  );
  const last = Math.min(axis.last, sends.length);
  return html(
    "article",
    { "data-producer": producer },
    row("sends", [html("b", {}, `${producer} `), acks], axis.strip(26, "log", cells), [
      `sends ${figure(axis.first + 1)}–${figure(last)} of ${figure(sends.length)}`,
    ]),
    html(
      "p",
      { class: "tallies" },
      label && html("span", { class: "tag note" }, label),
      tallies,
      lostPlaces.length > 0 &&
        html("span", { class: "tag loss" }, `${counted(abandoned.size, "record")} abandoned`),
    ),
  );
}

/** Those that have sent last. @param {Run} run @param {number} time @param {string} picked @param {string} label Of the run. */
export function producerRows(run, time, picked, label) {
  const active = [...run.sends]
    .map(([producer, sends]) => ({ producer, sends: sends.slice(0, countUntil(sends, time)) }))
    .filter(({ sends }) => sends.length > 0);
  const lastSent = (/** @type {{sends: Send[]}} */ { sends }) => sends[sends.length - 1].time;
  const shown = active.toSorted((a, b) => lastSent(b) - lastSent(a)).slice(0, PRODUCERS_SHOWN);
  const more = active.length - shown.length;
  return [
    active
      .filter((one) => shown.includes(one))
      .map(({ producer, sends }) => producerRow(run, producer, sends, time, picked, label)),
    more > 0 && html("p", { class: "quiet" }, `and ${counted(more, "producer")} more`),
    active.length === 0 &&
      html("p", { class: "quiet" }, `${label} No producer has sent anything yet.`),
  ];
}
