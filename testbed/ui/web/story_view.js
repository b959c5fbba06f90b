// The list of events, and the caption above the picture.
import { byId, html, show } from "./dom.js";
import { speakerOf, toneOf } from "./story.js";
import { clockWords } from "./words.js";

/** @import { Model } from "./model.js" */

const EVENTS_BEFORE = 150;
const EVENTS_AFTER = 50;

/** @param {Happening} entry @param {Model} model */
function entryWords(entry, model) {
  const speaker = speakerOf(entry, model);
  return [
    html("time", {}, clockWords(entry.time, model)),
    html("span", { class: "sign", "aria-hidden": "true" }, toneOf(entry).sign),
    html("span", {}, speaker && html("b", {}, `${speaker}: `), entry.text),
  ];
}

/**
 * Only the step that the picture shows is its caption. Between steps the picture has moved on.
 * @param {Happening | undefined} entry @param {Happening | undefined} earlier @param {Model} model
 */
export function showCaption(entry, earlier, model) {
  const between = earlier
    ? [html("b", {}, "Earlier"), entryWords(earlier, model)]
    : "Press Play, or Step through the events one by one.";
  const look = entry ? toneOf(entry).tone : earlier ? "plain earlier" : "plain";
  const cause = entry?.finding?.cause;
  show(
    "caption",
    html("p", { class: look }, entry ? entryWords(entry, model) : between),
    cause && html("div", { class: `cause ${look}` }, cause),
  );
}

/** @type {Happening | undefined} */
let scrolledTo;
let followedTo = 0;

/** @param {Happening[]} entries @param {number} current @param {Model} model @param {boolean} live */
export function showEvents(entries, current, model, live) {
  const list = byId("events");
  // The end also leaves the view when a panel above takes room, and then nobody has scrolled.
  const wasAtEnd =
    list.scrollTop > Math.min(followedTo, list.scrollHeight - list.clientHeight) - 30;
  const first = Math.max(current - EVENTS_BEFORE, 0);
  const items = entries.slice(first, current + EVENTS_AFTER).map((entry, place) => {
    const index = first + place;
    const attributes = {
      class: `${toneOf(entry).tone}${index > current ? " future" : ""}`,
      "aria-current": !live && index === current && "step",
      "data-kind": entry.kind,
      "data-do": !live && "go-to-entry",
      "data-with": index,
    };
    return html("li", attributes, entryWords(entry, model));
  });
  show("events", items.length > 0 ? items : html("p", { class: "empty" }, "Nothing yet."));

  // Whoever scrolls away to read is left there, until the replay moves on.
  if (live && !wasAtEnd) followedTo = Infinity;
  if (live ? !wasAtEnd : scrolledTo === entries[current]) return;
  scrolledTo = entries[current];
  const item = /** @type {HTMLElement | undefined} */ (list.children[current - first]);
  list.scrollTop = item ? item.offsetTop + item.offsetHeight - list.clientHeight * 0.88 : 0;
  if (live) list.scrollTop = list.scrollHeight;
  followedTo = list.scrollTop;
}
