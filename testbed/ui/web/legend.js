// The signs of the logs. It explains those that are in the picture.
import { cell, marker } from "./cells.js";
import { byId, html, show, svg } from "./dom.js";

/** @type {[selector: string, sign: string, words: string, title: string][]} */
const CELL_LEGEND = [
  ["committed", "0", "below the HW, with its leader epoch", "The whole ISR has it"],
  ["pending", "0", "above the HW", "Not known to be on the whole ISR, so no consumer gets it"],
  ["expired", "", "deleted", "Below the log start offset"],
  ["doomed", "!", "missing where it must be", "A replica that leads, or may lead, lacks it"],
  ["lost", "✕", "acknowledged, then lost", "The producer was told that it is safe"],
  ["buffered", "", "buffered", "In the producer's buffer"],
  ["flying", "→", "in flight", "Sent, and not yet answered"],
  ["retrying", "↻", "to be retried", "An attempt failed"],
  ["acknowledged", "✓", "acknowledged", "↻ if it took a retry"],
  ["unconfirmed", "?", "sent with acks=0", "There is no answer"],
  ["failed", "←", "refused or failed", "The application was told so"],
  ["open", "…", "open transaction", "read_committed consumers wait here"],
  ["commits", "●", "committed transaction", "C is its marker"],
  [
    "aborted",
    "⊘",
    "aborted transaction",
    "Only read_uncommitted consumers see it. A is its marker",
  ],
  ["served", "", "served", "A fetch returned it"],
  ["held", "", "polled", "And not yet processed"],
  ["processed", "P", "processed", "2× if its id was processed before"],
  ["passed", "–", "passed over", "Its id was marked as seen"],
  ["thrown", "E", "processing failed", ""],
  ["dropped", "↯", "in hand at a crash", ""],
];
/** @type {[kind: import("./cells.js").MarkerKind, words: string, title: string][]} */
const MARKER_LEGEND = [
  ["watermark", "high watermark (HW)", "The whole ISR has all before it"],
  ["stable", "last stable offset (LSO)", "An open transaction begins here"],
  ["group-offset", "a group's committed offset", "Where the partition's next owner starts"],
];

export function showLegend() {
  const main = /** @type {HTMLElement} */ (byId("legend").closest("main"));
  const isDrawn = (/** @type {string} */ look) => main.querySelector(`.row .${look}`) !== null;
  /** @type {(picture: Child, words: string, title: string) => Element} */
  const item = (picture, words, title) =>
    html("span", { title }, svg("svg", { viewBox: "0 0 15 26", class: "log" }, picture), words);
  show(
    "legend",
    CELL_LEGEND.filter(([look]) => isDrawn(look)).map(([look, sign, words, title]) =>
      item(svg("g", { class: `cells epoch-0 ${look}` }, cell(0, 15, sign)), words, title),
    ),
    MARKER_LEGEND.filter(([kind]) => isDrawn(kind)).map(([kind, words, title]) =>
      item(marker(6, kind), words, title),
    ),
    html("span", {}, "ISR: the in-sync replicas. ELR: out of the ISR, but still eligible to lead."),
  );
}
