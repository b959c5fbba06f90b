// Draws stretches of a log as cells, on an axis of offsets that a partition's rows share.
import { html, svg } from "./dom.js";
import { clipped } from "./spans.js";
import { counted, figure } from "./words.js";

const CELL_WIDTH = 15;
const CELLS_PER_TICK = 5;
const NAMED_CELL_SPAN = 5; // A cell that bears a record's name takes the place of so many.
const LETTER_WIDTH = 6.4;
const MARGIN = 14;
const EPOCH_COLOURS = 6;
const ROOMY_WINDOW = 1270;
/** @type {Record<string, string>} The others bear their epoch. */
const SIGNS = { doomed: "!", lost: "✕" };

// A picture scales with its row, so a narrow one has fewer cells, or its text would shrink.
const cellsInRow = () => (window.innerWidth < ROOMY_WINDOW ? 20 : 40);

/** 1, 2, 5, 10, 20, ... @param {number} scale */
const recordsPerCell = (scale) => [1, 2, 5][scale % 3] * 10 ** Math.floor(scale / 3);

export class Axis {
  static NAMED = -1; // The closest scale, at which each cell has room for a name.

  /** @param {number} scale @param {number} first It is rounded down to a tick. */
  constructor(scale, first) {
    this.scale = scale;
    this.named = scale === Axis.NAMED;
    this.perCell = recordsPerCell(Math.max(scale, 0));
    this.cellWidth = CELL_WIDTH * (this.named ? NAMED_CELL_SPAN : 1);
    this.perTick = this.named ? 1 : this.perCell * CELLS_PER_TICK;
    this.length = ((cellsInRow() * CELL_WIDTH) / this.cellWidth) * this.perCell;
    this.first = Math.max(Math.floor(first / this.perTick) * this.perTick, 0);
    this.last = this.first + this.length;
  }

  /** Shows at least these offsets, with a few cells before them. @param {number} low @param {number} high */
  static endingAt(low, high) {
    let axis = new Axis(0, 0);
    while (high - low > axis.length - axis.perTick - 2 * axis.perCell) {
      axis = new Axis(axis.scale + 1, 0);
    }
    return new Axis(axis.scale, Math.ceil(high / axis.perTick) * axis.perTick - axis.length);
  }

  /** As close as these offsets allow, with them in the middle. @param {number} low @param {number} high */
  static around(low, high) {
    for (let scale = Axis.NAMED; ; scale++) {
      const axis = Axis.centred(scale, (low + high) / 2);
      if (axis.first <= Math.max(low, 0) && high <= axis.last) return axis;
    }
  }

  /** @param {number} scale @param {number} middle */
  static centred(scale, middle) {
    const { length, perTick } = new Axis(scale, 0);
    return new Axis(scale, middle - length / 2 + perTick / 2);
  }

  /** @param {number} offset */
  x(offset) {
    return MARGIN + ((offset - this.first) / this.perCell) * this.cellWidth;
  }

  /** @param {number} offset */
  has(offset) {
    return offset >= this.first && offset <= this.last;
  }

  /** @param {Child} [pointer] */
  ruler(pointer) {
    const labels = [];
    const step = this.perTick * (this.last > 1e7 ? 2 : 1);
    for (let offset = this.first; offset < this.last + (this.named ? 0 : 1); offset += step) {
      const x = this.x(this.named ? offset + 0.5 : offset);
      labels.push(svg("text", { x, y: 10 }, figure(offset)), svg("path", { d: `M${x} 12v3` }));
    }
    return this.strip(15, "ruler", labels, pointer);
  }

  /** One that tells which offsets it shows. @param {number} height @param {string} look @param {Child[]} children */
  strip(height, look, ...children) {
    const picture = strip(height, look, children);
    picture.setAttribute("data-from", String(this.first));
    picture.setAttribute("data-to", String(this.last));
    return picture;
  }

  /** Where there is no room for both, the sign gives way. @param {string} name @param {string} sign */
  #nameInCell(name, sign) {
    if (shortName(name, this.cellWidth) === name) return name;
    return shortName(
      name.startsWith(`${sign} `) ? name.slice(sign.length + 1) : name,
      this.cellWidth,
    );
  }

  /**
   * The cells of some offsets. `describe` gives a cell's sign, its name for the closest scale, and
   * what a click on it picks.
   * @param {Stretch} stretch @param {string} title
   * @param {(offset: number) => {sign?: string, name?: string, picks?: string}} describe
   */
  stretch({ base, end, look }, title, describe = () => ({})) {
    const parts = [];
    const [low, high] = [Math.max(base, this.first), Math.min(end, this.last)];
    for (let from = low; from < high;) {
      const to = Math.min(from - (from % this.perCell) + this.perCell, end);
      const { sign = "", name, picks } = describe(from);
      const words = this.named && name ? this.#nameInCell(name, sign) : sign;
      const shape = cell(this.x(from), this.x(to), words);
      parts.push(picks ? svg("g", { "data-do": "pick", "data-with": picks }, shape) : shape);
      from = to;
    }
    const attributes = { class: `cells ${look}`, "data-from": low, "data-to": high };
    return low < high && svg("g", attributes, svg("title", {}, title), parts);
  }

  /**
   * @param {Span[]} spans @param {string} state committed, pending, doomed, cut or lost.
   * @param {RecordAt} [recordAt]
   */
  cells(spans, state, recordAt) {
    return clipped(spans, this.first, this.last).map(({ epoch, base, end }) =>
      this.stretch(
        { base, end, look: `${state} epoch-${epoch % EPOCH_COLOURS}` },
        `Offsets ${figure(base)} to ${figure(end - 1)}, of epoch ${epoch}`,
        (offset) => {
          const { name, picks } = recordAt?.(epoch, offset) ?? {};
          const sign = SIGNS[state];
          return {
            sign: sign ?? String(epoch),
            name: name && (sign ? `${sign} ${name}` : name),
            picks,
          };
        },
      ),
    );
  }

  /** @param {number} offset @param {MarkerKind} kind */
  marker(offset, kind) {
    return this.has(offset) && marker(this.x(offset), kind);
  }
}

/** Ids differ at their end. @param {string} name @param {number} width */
export function shortName(name, width) {
  const letters = [...name];
  const room = Math.floor((width - 4) / LETTER_WIDTH);
  if (letters.length <= room) return name;
  return `${letters.slice(0, 2).join("")}…${letters.slice(3 - room).join("")}`;
}

/** @param {number} left @param {number} right @param {string} sign */
export function cell(left, right, sign) {
  const width = Math.max(right - left - 2, 2);
  const fits = sign && width >= [...sign].length * 6;
  return [
    svg("rect", { x: left + 1, y: 4, width, height: 18, rx: 2 }),
    fits && svg("text", { x: left + 1 + width / 2, y: 17 }, sign),
  ];
}

/** @typedef {"watermark" | "stable" | "group-offset"} MarkerKind */
/** @typedef {(epoch: number, offset: number) => {name?: string, picks?: string}} RecordAt */

/** @param {number} x @param {MarkerKind} kind */
export function marker(x, kind) {
  const shapes = {
    watermark: `M${x} 25V4l-3-4h6l-3 4`,
    stable: `M${x} 1V22l-3 4h6l-3-4`,
    "group-offset": `M${x} 25V1l7 4l-7 4`,
  };
  return svg("path", { d: shapes[kind], class: kind });
}

/** @param {number} height @param {string} look @param {Child[]} children */
export function strip(height, look, ...children) {
  const viewBox = `0 0 ${cellsInRow() * CELL_WIDTH + 2 * MARGIN} ${height}`;
  return svg("svg", { viewBox, class: look, "aria-hidden": "true" }, children);
}

/** The figures say in words what the picture shows. @param {string} look @param {Child} label @param {Element} picture @param {(string | false)[]} figures */
export function row(look, label, picture, figures) {
  const words = figures
    .flatMap((one) => one || [])
    .map((one) => (one.length > 22 ? one : one.replaceAll(" ", "\u00a0")))
    .join("\u00a0· ");
  return html(
    "div",
    { class: `row ${look}` },
    html("span", {}, label),
    picture,
    html("span", { class: "quiet" }, words),
  );
}

/** Joins neighbours that look alike. @param {Iterable<[offset: number, look: string]>} looks */
export function stretchesOf(looks) {
  /** @type {Stretch[]} */
  const stretches = [];
  for (const [offset, look] of [...looks].sort((a, b) => a[0] - b[0])) {
    const last = stretches.at(-1);
    if (last?.look === look && last.end >= offset) last.end = offset + 1;
    else stretches.push({ base: offset, end: offset + 1, look });
  }
  return stretches;
}

/**
 * Separate ranges stay apart, since what lies between them is not meant. So do the records that two
 * epochs had at the same offsets, or the words would count fewer than there are.
 * @param {{base: number, end: number, epoch?: number}[]} ranges
 */
export function offsetWords(ranges) {
  /** @type {[base: number, end: number, epoch?: number][]} */
  const apart = [];
  for (const { base, end, epoch } of ranges.toSorted((a, b) => a.base - b.base)) {
    const last = apart.at(-1);
    if (last && (base === last[1] || (base < last[1] && epoch === last[2]))) {
      last[1] = Math.max(last[1], end);
    } else apart.push([base, end, epoch]);
  }
  const words = apart
    .slice(0, 3)
    .map(([base, end]) => figure(base) + (end - base > 1 ? `–${figure(end - 1)}` : ""));
  const noun = apart.length === 1 && !words[0].includes("–") ? "offset" : "offsets";
  const more = apart.length - words.length;
  return `${noun} ${words.join(", ")}${more > 0 ? ` and ${counted(more, "more range")}` : ""}`;
}
