"""What each part of the benchmark returns, and how that is shown."""

import statistics
import sys
from dataclasses import dataclass, field


@dataclass
class Row:
    name: str
    unit: str
    samples: list[float] = field(default_factory=list)


def progress(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def print_table(rows: list[Row]) -> None:
    table = [["Measure", "Unit", "Median", "Lowest", "Highest", "Samples"], ["---"] * 6]
    for row in rows:
        figures = (statistics.median(row.samples), min(row.samples), max(row.samples))
        shown = [f"{figure:,.0f}" if figure >= 100 else f"{figure:.2f}" for figure in figures]
        table.append([row.name, row.unit, *shown, str(len(row.samples))])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")
