"""Reads what a replay draws, and checks that its captions and counts agree with it.

All of it comes from the page's elements, and none from the data behind them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

READ_PICTURE = """() => {
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const text = (element) => element?.textContent.replaceAll("\\u00a0", " ").trim() ?? "";
  const rowOf = (row) => ({
    look: row.getAttribute("class").split(" "),
    label: text(row.firstElementChild),
    figures: text(row.lastElementChild),
    cells: all(row, ".cells").map(({ classList, dataset }) =>
      [[...classList], Number(dataset.from), Number(dataset.to)]),
    links: all(row, ".link").length,
  });
  const cardOf = (card) => ({
    name: card.dataset.partition ?? card.dataset.producer ?? "metadata",
    facts: text(card.querySelector(".facts, .tallies")),
    tallies: Object.fromEntries(all(card, "[data-state]").map((one) =>
      [one.dataset.state, Number(text(one).split(" ")[0].replaceAll(",", ""))])),
    loss: text(card.querySelector(".tag.loss")),
    views: Object.fromEntries(all(card, "[data-view]").map((one) => [one.dataset.view, text(one)])),
    window: ["from", "to"].map((end) => Number(card.querySelector("svg").dataset[end])),
    rows: all(card, ".row").map(rowOf),
  });
  const isStep = document.querySelector("#caption time") && !document.querySelector(".earlier");
  return {
    kind: isStep ? document.querySelector("#events [aria-current]").dataset.kind : "",
    caption: isStep ? text(document.querySelector("#caption p > :last-child")) : "",
    clock: text(document.querySelector("#clock")),
    nodes: Object.fromEntries(all(document, "#cluster .node").map((node) =>
      [text(node.querySelector(".name")).split(" ").at(-1),
        all(node, "text").slice(1).map(text).join(" ")])),
    links: text(document.querySelector("#cluster p")),
    charts: Object.fromEntries(all(document, "#charts .chart > span").map((one) =>
      [text(one.firstChild), Number(text(one.querySelector("b")).replaceAll(",", ""))])),
    paged: text(document.querySelector("#pages")) !== "",
    signs: all(document, "#legend .cells text").map(text),
    cards: all(document, "#partitions article, #metadata article, #producers article").map(cardOf),
    findings: all(document, "#findings article").map((one) =>
      [text(one.querySelector("h2")), text(one.querySelector(".so-far"))]),
  };
}"""

# In one call, since a round trip for each step would take longer than the drawing.
STEP_THROUGH = f"""(key) => {{
  const read = {READ_PICTURE};
  const pictures = [];
  for (;;) {{
    document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key, bubbles: true }}));
    const picture = read();
    if (!picture.kind) return pictures;
    pictures.push(picture);
  }}
}}"""


# For each matching row of the first card that has one, whether it is on the screen and uncovered.
IN_SIGHT = """(selector) => {
  const card = [...document.querySelectorAll("main article")].find((one) =>
    one.querySelector(selector));
  return [...card?.querySelectorAll(selector) ?? []].map((row) => {
    const { left, right, top, bottom } = row.getBoundingClientRect();
    const isOnTop = (y) => row.contains(document.elementFromPoint((left + right) / 2, y));
    return isOnTop(top + 2) && isOnTop(bottom - 2);
  });
}"""


def number(pattern: str, text: str) -> int | None:
    found = re.search(pattern, text)
    return int(found[1].replace(",", "")) if found else None


@dataclass
class Row:
    look: list[str]
    label: str
    figures: str
    cells: list[tuple[list[str], int, int]]
    links: int

    def offsets(self, *looks: str) -> set[int]:
        """Of the cells with any of those looks."""
        return {
            offset
            for classes, low, high in self.cells
            if set(looks) & set(classes)
            for offset in range(low, high)
        }

    def figure(self, name: str) -> int | None:
        return number(rf"\b{name} ([\d,]*\d)", self.figures)

    def ranges(self) -> set[int]:
        """Those that its figures name, as in "offsets 3-5, 9"."""
        found = re.findall(r"(\d(?:,?\d)*)(?:\u2013(\d(?:,?\d)*))?", self.figures.split("·")[0])
        pairs = [[int(one.replace(",", "")) for one in (low, high or low)] for low, high in found]
        return {offset for low, high in pairs for offset in range(low, high + 1)}


@dataclass
class Card:
    name: str
    facts: str
    tallies: dict[str, int]
    loss: str
    views: dict[str, str]
    window: list[int]
    rows: list[Row]

    def row(self, beginning: str) -> Row:
        [row] = [row for row in self.rows if row.label.startswith(beginning + " ")]
        return row

    def offsets(self, *looks: str) -> set[int]:
        return {offset for row in self.rows for offset in row.offsets(*looks)}

    def in_view(self, offsets: set[int]) -> set[int]:
        return offsets & set(range(*self.window))

    def says(self, fact: str) -> bool:
        return fact in self.facts.split(" · ")

    def end(self, broker: int | str) -> int | None:
        return self.row(f"Broker {broker}").figure("end")


@dataclass
class Picture:
    kind: str
    caption: str
    clock: str
    nodes: dict[str, str]
    links: str
    charts: dict[str, int]
    paged: bool  # Not every partition is drawn.
    signs: list[str]  # Of the legend.
    cards: list[Card]
    findings: list[list[str]]

    @staticmethod
    def of(read: dict[str, Any]) -> "Picture":
        cards = [Card(**{**one, "rows": [Row(**r) for r in one["rows"]]}) for one in read["cards"]]
        return Picture(**{**read, "cards": cards})

    def __getitem__(self, name: str) -> Card:
        return next(card for card in self.cards if card.name == name)

    def __repr__(self) -> str:
        return f"<{self.clock}: {self.caption}>"

    def members(self, process: str) -> list[Row]:
        rows = [row for card in self.cards for row in card.rows if "member" in row.look]
        return [row for row in rows if row.label.startswith(process + " ")]


def check_counts(picture: Picture) -> None:
    """Each figure beside a row, and each count above one, is that of the cells."""
    for card in picture.cards:
        if card.tallies:
            check_producer(card)
        else:
            check_log(card)
    check_charts(picture)
    signs = [sign for sign in picture.signs if not sign.isdigit()]
    assert len(signs) == len(set(signs))
    for headline, so_far in picture.findings:
        counted = re.fullmatch(r". ([\d,]+) records? lost.* in (\S+)", headline)
        if counted and picture[counted[2]].loss and so_far:
            assert number(r"([\d,]+) so far", so_far) <= number(
                r"([\d,]+)", picture[counted[2]].loss
            )


def check_charts(picture: Picture) -> None:
    if picture.paged:
        return
    lags = [row.figure("lag") or 0 for card in picture.cards for row in card.rows]
    assert picture.charts.get("Lag of all groups:", 0) == sum(lags)
    ends = [max(row.figure("end") or 0 for row in card.rows) for card in picture.cards]
    if sum(ends) == 0 and not any(card.loss for card in picture.cards) and picture.kind != "fault":
        assert picture.charts["Replicated records/s:"] == 0


def check_producer(card: Card) -> None:
    [row] = card.rows
    sends = row.figure("of")
    assert sum(count for state, count in card.tallies.items() if state != "retried") == sends
    assert row.offsets("cells") == card.in_view(set(range(sends)))
    for look, state in [("buffered", "buffered"), ("acknowledged", "acknowledged")]:
        drawn, counted = len(row.offsets(look)), card.tallies.get(state, 0)
        whole = card.window[0] == 0 and card.window[1] >= sends and not card.loss
        assert drawn == counted if whole else drawn <= counted


def check_log(card: Card) -> None:
    watermarks = [row.figure("HW") for row in card.rows if "★ leader" in row.label]
    for row in card.rows:
        end, watermark = row.figure("end"), row.figure("HW")
        if end is not None:
            held = card.in_view(set(range(row.figure("start") or 0, end)))
            assert row.offsets("committed", "pending", "doomed") == held
            assert all(offset < (watermark or 0) for offset in row.offsets("committed"))
            assert all(offset >= (watermark or 0) for offset in row.offsets("pending"))
        elif {"removed", "marked"} & set(row.look) and "more range" not in row.figures:
            drawn = row.offsets("cut", "lost", "doomed", "mark", "skipped", "repeated")
            assert drawn == card.in_view(row.ranges())
            count = number(r"(?:lacks|back by) ([\d,]+)", row.label) or number(
                r"(\d[\d,]*) ", row.label
            )
            assert count == len(row.ranges())
        elif "group" in row.look and row.figure("lag") is not None and watermarks:
            lag = max(watermarks[0] - row.figure("committed offset"), 0)
            assert row.figure("lag") == lag or "still thinks" in str(card.rows) or not watermarks[0]
    owners = [row for row in card.rows if re.fullmatch(r"\S+ owns it", row.label)]
    assert len(owners) <= 1
    for row in card.rows:
        if "★ leader" in row.label and row.figure("LSO") is not None:
            assert card.in_view({row.figure("LSO")}) <= card.offsets("open")
    if card.loss:
        assert number(r"([\d,]+)", card.loss) == len(card.offsets("doomed", "lost"))
    else:
        assert not [row for row in card.rows if "removed" in row.look and row.offsets("lost")]


def check_finding(picture: Picture) -> None:
    """Its records are all in view, and all marked."""
    assert any(
        picture.caption.split(": ")[-1] in head and not later for head, later in picture.findings
    )
    found = re.fullmatch(r"(?:(\S+): )?([\d,]+) records? (?:probably )?(\w+).*", picture.caption)
    if not found:
        return next(check for words, check in ANOMALIES.items() if words in picture.caption)(
            picture
        )
    partition, count, kind = found[1], int(found[2].replace(",", "")), found[3]
    if kind == "abandoned":
        marked = sum(number(r"([\d,]+)", card.loss) or 0 for card in picture.cards if card.tallies)
        drawn = sum(len(card.offsets("abandoned")) for card in picture.cards if card.tallies)
        assert marked == drawn == count
        return None
    card = picture[partition]
    looks = {"lost": ["lost", "doomed"], "processed": ["repeated"]}.get(kind, [kind])
    assert len(card.offsets(*looks)) == count
    EVIDENCE[kind](card)
    return None


def is_duplicated(card: Card) -> None:
    [row] = [row for row in card.rows if row.offsets("duplicated")]
    assert row.links > 0
    assert len(row.offsets("original")) == len(row.offsets("duplicated"))


def is_reordered(card: Card) -> None:
    assert max(card.offsets("overtaken")) > max(card.offsets("reordered"))


def is_skipped(card: Card) -> None:
    assert not card.offsets("skipped") & card.offsets("processed", "held")
    assert card.row("Group").figure("committed offset") > max(card.offsets("skipped"))


def is_processed_twice(card: Card) -> None:
    assert len(card.offsets("again")) >= len(card.offsets("repeated")) or card.offsets("duplicated")


def is_lost(card: Card) -> None:
    assert card.loss or card.offsets("lost") == card.offsets("mark")


def is_redelivered(card: Card) -> None:
    assert card.offsets("redelivered") <= card.offsets("committed", "expired")


EVIDENCE: dict[str, Callable[[Card], None]] = {
    "lost": is_lost,
    "duplicated": is_duplicated,
    "reordered": is_reordered,
    "skipped": is_skipped,
    "processed": is_processed_twice,
    "redelivered": is_redelivered,
}


def has_row(words: str) -> Callable[[Picture], None]:
    def check(picture: Picture) -> None:
        rows = [row for card in picture.cards for row in card.rows if words in row.label]
        assert rows
        assert all(row.cells for row in rows if "marked" in row.look)

    return check


ANOMALIES = {
    "Half of an order": has_row("consumed without its other half"),
    "never ends": has_row("in a transaction that never ends"),
    "in doubt": has_row("in a transaction that never ends"),
    "has done nothing": has_row("rebalancing"),
    '"Complete"': has_row("may lead, yet lacks"),
    '"Monotone"': has_row("has fallen back"),
    '"Match"': has_row("committed, and then replaced"),
}


def ids(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def sees_isr(card: Card, broker: str, isr: str) -> bool:
    """By its own view if that is shown, which it is where it differs from the controller's."""
    view = card.views.get(broker)
    return f"ISR {isr}" in view if view else card.says(f"ISR {isr}")


def fault_is_drawn(picture: Picture, verb: str, targets: str) -> bool:
    states = [picture.nodes[node] for node in ids(targets)]
    if verb in ("kill", "power-cut", "wipe"):
        return all(state == "✕ down" for state in states) and "✕ down" in picture.nodes.values()
    if verb == "disk-full":
        return all("disk full" in state for state in states)
    return ("Slow links" if verb == "delay" else "Cut links") in picture.links


class Said(NamedTuple):
    picture: Picture
    card: Card | None  # Of the partition that the caption names.
    node: str | None  # Its speaker.


# What a caption claims, by its words.
CLAIMS: dict[str, Callable[..., bool]] = {
    r".*ISR \S+ becomes (\S+), with ELR (\S+): [^;]*": lambda s, isr, elr: (
        s.card.says(f"ISR {isr}") and (s.card.says(f"ELR {elr}") or "ELR" not in s.card.facts)
    ),
    r"(?:.*; then )?broker (\d+) leads in epoch (\d+): [^;]*": lambda s, leader, epoch: (
        s.card.says(f"leader {leader}") and s.card.says(f"epoch {epoch}")
    ),
    r"(?:.*; then )?nobody leads in epoch (\d+): [^;]*": lambda s, epoch: (
        s.card.says("no leader") and s.card.says(f"epoch {epoch}")
    ),
    r"leads in epoch (\d+) from offset (\d+), with ISR (\S+) and .*": lambda s, _, offset, isr: (
        "lead" in s.card.row(f"Broker {s.node}").label
        and s.card.end(s.node) == int(offset)
        and sees_isr(s.card, s.node, isr)
    ),
    r"truncates its log from \d+ to (\d+): .*": lambda s, end: (
        s.card.end(s.node) == int(end) and any("✂" in row.label for row in s.card.rows)
    ),
    r"broker (\d+) is fenced: .*": lambda s, broker: bool(
        re.search("fenced|down|paused", s.picture.nodes[broker])
    ),
    r"broker (\d+) is unfenced: .*": lambda s, broker: "fenced" not in s.picture.nodes[broker],
    r"topic (\S+) is created; .*": lambda s, topic: (
        topic.startswith("__") or bool(s.picture[f"{topic}/0"])
    ),
    r"elected in term (\d+) by .*": lambda s, term: f"term {term}" in s.picture.nodes[s.node],
    r"stopped leading in term .*": lambda s: "active" not in s.picture.nodes[s.node],
    r"(kill|power-cut|wipe|disk-full|isolate|cut|delay) ((?:\d+ ?)*).*": lambda s, verb, targets: (
        s.picture.kind != "fault" or fault_is_drawn(s.picture, verb, targets)
    ),
    r"(consumer\S*) (gets|gives up|has lost) (.*)": lambda s, process, verb, names: all(
        (s.picture[name].row(process).label == f"{process} owns it") == (verb == "gets")
        for name in names.split(", ")
    ),
    r"(consumer\S*) (crashes|stands still|wakes).*": lambda s, process, verb: all(
        {"crashes": "crashed", "stands still": verb, "wakes": "it"}[verb] in row.label
        for row in s.picture.members(process)
    ),
    r"consumer\S* fails on .*": lambda s: bool(s.picture["orders/0"].offsets("thrown")),
    r"the write of .* is acknowledged at offset (\d+)": lambda s, offset: (
        int(offset) in s.picture["orders/0"].offsets("committed", "pending")
    ),
}


def check_faults(steps: list[Picture]) -> None:
    """Only what is in force ends, or is healed."""
    in_force: list[str] = []
    for step in steps:
        speaker, _, words = step.caption.partition(": ")
        if speaker == "Fault":
            in_force.append(words)
        elif speaker == "Fault ends":
            in_force.remove(words)
        elif (speaker, words) == ("Repair", "heal"):
            assert in_force
            in_force.clear()


def check_words(text: str) -> None:
    nouns = "member|record|offset|replica|partition|broker|controller|group|more range|finding"
    assert not re.findall(rf"(?<![\w,./-])(?<!roker )1 (?:{nouns})s\b", text)
    assert not re.findall(r"\b(?:orders|payments|shipments|stock)-\d+(?![\d/])", text)
    # The word is kept for a group's offset, a transaction and a Raft entry.
    assert not re.findall(
        r"committed records?|records? (?:is |are )?committed|othing commits|is committed at", text
    )


def check_caption(picture: Picture) -> str | None:
    """Returns the pattern of the claim that it made, if any."""
    speaker = r"(?:(?:Broker|Controller) (\d+)(?:, (\S+))?: |Fault(?: ends)?: |Repair: )?"
    node, partition, text = re.fullmatch(speaker + "(.*)", picture.caption, re.S).groups()
    for pattern, holds in CLAIMS.items():
        if claim := re.fullmatch(pattern, text):
            assert holds(Said(picture, partition and picture[partition], node), *claim.groups())
            return pattern
    return None
