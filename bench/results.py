"""What each part of the benchmark returns, and how that is shown."""

import operator
import statistics
import sys
from dataclasses import dataclass, field

RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass
class Row:
    name: str
    unit: str
    samples: list[float] = field(default_factory=list)
    target: str = ""  # For the median, such as ">= 5".

    def verdict(self) -> str:
        if not self.target:
            return ""
        relation, bound = self.target.split()
        met = RELATIONS[relation](statistics.median(self.samples), float(bound))
        return f"{self.target}: {'met' if met else 'MISSED'}"


def ratio_row(name: str, top: Row, bottom: Row, target: str) -> Row:
    """Run for run, since neighbours in time had the same machine."""
    ratios = [a / b for a, b in zip(top.samples, bottom.samples, strict=True)]
    return Row(name, "times", ratios, target)


def progress(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def print_table(rows: list[Row]) -> None:
    table = [["Measure", "Unit", "Median", "Lowest", "Highest", "Samples", "Target"], ["---"] * 7]
    for row in rows:
        figures = (statistics.median(row.samples), min(row.samples), max(row.samples))
        shown = [f"{figure:,.0f}" if figure >= 100 else f"{figure:#.3g}" for figure in figures]
        table.append([row.name, row.unit, *shown, str(len(row.samples)), row.verdict()])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")
