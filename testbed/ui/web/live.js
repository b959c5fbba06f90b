// The page of a running cluster: it asks for updates twice a second, and passes orders on.
import { seriesOf, showCharts } from "./charts.js";
import { showCluster } from "./cluster_view.js";
import { withUncommittedMarked } from "./decisions.js";
import { byId, html, inputById, onClicks, show } from "./dom.js";
import { showGroups } from "./groups_view.js";
import { Model } from "./model.js";
import { PartitionList } from "./partition_list.js";
import { showProblems } from "./problems_view.js";
import { storyAbout, storyOf } from "./story.js";
import { showEvents } from "./story_view.js";
import { showSampleTraffic } from "./sample_view.js";

const POLL_MILLISECONDS = 500;
const PATIENCE_MILLISECONDS = 3000; // A frozen process neither answers nor refuses.
const DOUBLE_PRESS_MILLISECONDS = 1000;
const CHART = { steps: 60, stepSeconds: 2 };
// After this many bytes of updates it starts over from the supervisor's recording, which is bounded.
const MOST_UPDATE_BYTES = 20e6;

/** Posts the order, if there is one. Gives "null" for a path that is not served. @param {string} path @param {object} [order] */
async function ask(path, order) {
  const headers = { "Content-Type": "application/json" };
  const post = order && { method: "POST", headers, body: JSON.stringify(order) };
  const response = await fetch(path, { cache: "no-store", ...post });
  const text = await response.text();
  if (response.ok) return text;
  if (response.status === 404 && !order) return "null";
  throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
}

export class Live {
  #model = new Model();
  #updateBytes = 0;
  #partitions = new PartitionList(() => this.#draw());
  /** @type {Faults} */ #faults = { faults: [], repeating: [] };
  /** @type {SampleTraffic | null} */ #traffic = null;
  #answeredAt = new Date();
  #isStale = false;
  /** @type {string[]} Sent, and not answered yet. The supervisor serves nothing else meanwhile. */
  #orders = [];
  #ordersAnswered = 0;
  #lastPress = { words: "", time: 0 };

  constructor() {
    show("title", "Live cluster");
    show(
      "introduction",
      "These are the real logs of the running brokers. Break something, and watch who takes over.",
    );
    document.body.classList.add("live");
    byId("findings").hidden = true;
    byId("findings").tabIndex = 0;
    byId("breaker").hidden = false;
    inputById("routine").oninput = () => this.#draw();
    inputById("acks").onchange = () => this.#traffic?.running && this.#orderTraffic("start");
    onClicks({
      fault: (words) => this.#inject(words),
      break: (words) => this.#inject(words.replace("TARGET", inputById("target").value)),
      traffic: () =>
        this.#isRepeat("traffic") || this.#orderTraffic(this.#traffic?.running ? "stop" : "start"),
      dismiss: () => {
        show("refusal");
        byId("fault-words").focus();
      },
    });
    // The system knows a double click however slow the user has set it, and however late it comes.
    const dropSecondClick = (/** @type {MouseEvent} */ event) => {
      const strikes = event.target instanceof Element && event.target.matches("[data-do=fault]");
      if (strikes && event.detail > 1) event.stopPropagation();
    };
    document.addEventListener("click", dropSecondClick, { capture: true });
    byId("fault-form").onsubmit = (event) => {
      event.preventDefault();
      this.#inject(inputById("fault-words").value);
    };
    this.#poll();
  }

  /** A double click, or a key that is held, would strike the next leader too. @param {string} words */
  #isRepeat(words) {
    const last = this.#lastPress;
    this.#lastPress = { words, time: performance.now() };
    const isQuick = this.#lastPress.time - last.time < DOUBLE_PRESS_MILLISECONDS;
    return this.#orders.includes(words) || (words === last.words && isQuick);
  }

  /** @param {string} words */
  #inject(words) {
    if (!this.#isRepeat(words)) this.#order(words, "/v1/faults", { do: words });
  }

  /** @param {"start" | "stop"} verb */
  async #orderTraffic(verb) {
    const order = { do: verb, acks: inputById("acks").value };
    const answer = await this.#order(`${verb} the sample traffic`, "/v1/traffic", order);
    if (answer) this.#takeTraffic(JSON.parse(answer));
    this.#draw();
  }

  /** @param {SampleTraffic | null} traffic */
  #takeTraffic(traffic) {
    if (traffic?.running && !this.#traffic?.running)
      this.#partitions.feature([`${traffic.topic}/0`]);
    this.#traffic = traffic;
  }

  /** Gives the answer, or nothing after showing why not. @param {string} words @param {string} path @param {object} order */
  async #order(words, path, order) {
    // A frozen supervisor would carry it out whenever it wakes.
    if (this.#isStale) return this.#refuse(`“${words}” was not sent: the cluster does not answer.`);
    show("refusal");
    this.#orders.push(words);
    this.#showState();
    try {
      return await ask(path, order);
    } catch (error) {
      const fate = error instanceof TypeError ? "got no answer" : "was refused";
      return this.#refuse(`“${words}” ${fate}: ${/** @type {Error} */ (error).message}`);
    } finally {
      this.#orders.splice(this.#orders.indexOf(words), 1);
      this.#ordersAnswered++;
    }
  }

  /** @param {string} message */
  #refuse(message) {
    const dismiss = html("button", { "data-do": "dismiss" }, "Dismiss");
    show("refusal", html("p", { class: "bad" }, html("span", {}, `✕ ${message}`), dismiss));
    return "";
  }

  async #poll() {
    const impatience = setTimeout(() => {
      this.#isStale = true;
      this.#showState();
    }, PATIENCE_MILLISECONDS);
    try {
      await this.#update();
      this.#isStale = false;
      this.#answeredAt = new Date();
    } catch {
      this.#isStale = true;
    }
    clearTimeout(impatience);
    setTimeout(() => this.#poll(), POLL_MILLISECONDS);
    this.#draw();
  }

  async #update() {
    const ordersAnswered = this.#ordersAnswered;
    const model = this.#updateBytes > MOST_UPDATE_BYTES ? new Model() : this.#model;
    const paths = [`/v1/recording?after=${model.serial}`, "/v1/faults", "/v1/traffic"];
    const [text, faults, traffic] = await Promise.all(paths.map((path) => ask(path)));
    /** @type {RecordingDocument} */
    const update = JSON.parse(text);
    if (model.serial > 0 && update.begin !== model.begin) {
      this.#updateBytes = Infinity; // Another supervisor answers, or this one has dropped the past.
      await this.#update();
      return;
    }
    this.#updateBytes = model.serial > 0 ? this.#updateBytes + text.length : 0;
    this.#model = model.merge(update);
    this.#faults = JSON.parse(faults) ?? this.#faults;
    if (ordersAnswered === this.#ordersAnswered) this.#takeTraffic(JSON.parse(traffic));
  }

  #draw() {
    const model = this.#model;
    showCluster(model, model.end);
    showGroups(model, model.end);
    showProblems(model);
    const { faults, repeating } = this.#faults;
    // Until an order is answered, the choice of acks is the user's and not the cluster's.
    if (this.#orders.length === 0)
      showSampleTraffic(this.#traffic, faults.length + repeating.length > 0);
    const shown = this.#partitions.show(model, model.end, true);
    const story = storyOf(withUncommittedMarked(model));
    const listed = storyAbout(story, shown, inputById("routine").checked);
    showEvents(listed, listed.length - 1, model, true);

    const { steps, stepSeconds } = CHART;
    const to = model.end - (model.end % stepSeconds); // Whole steps, so that the past holds still.
    const series = seriesOf(model, to - steps * stepSeconds, to, steps);
    showCharts(series, model.end, 1, "in the last 2 minutes");
    this.#showState();
    const options = [...model.nodes.allAt(model.end)].map(([id, { broker }]) =>
      html("option", { value: id }, `${broker ? "Broker" : "Controller"} ${id}`),
    );
    show("target", options);
  }

  #showState() {
    document.body.classList.toggle("stale", this.#isStale);
    const [tone, words] = this.#isStale
      ? ["bad", "✕ The cluster does not answer"]
      : ["good", "● Connected"];
    show("runs", html("div", {}, html("span", { class: tone }, words)));
    show("caption", this.#caption());
  }

  #caption() {
    const busy = this.#orders.length > 0 && `Waiting for “${this.#orders[0]}”. `;
    if (this.#isStale) {
      const since = this.#answeredAt.toLocaleTimeString();
      const words = `This picture is from ${since}. Since then the cluster has not answered: it is stopped, frozen or busy with a fault.`;
      return html("p", { class: "bad" }, "✕ ", busy, words);
    }
    const { faults, repeating } = this.#faults;
    const inForce = faults.map(({ fault, nodes }) =>
      /:| controller/.test(fault) ? `${fault} (node ${nodes.join(", ")})` : fault,
    );
    const sentences = [
      inForce.length > 0 && `↯ Faults in force: ${inForce.join("; ")}. `,
      repeating.length > 0 && `↻ Repeats until Heal all: ${repeating.join("; ")}.`,
    ].filter(Boolean);
    if (sentences.length > 0) return html("p", { class: "warn" }, busy, sentences);
    return html("p", { class: "plain" }, busy || "No fault is in force.");
  }
}
