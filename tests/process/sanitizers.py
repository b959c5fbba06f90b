"""Gathers the reports of every sanitized process, even of one whose end no test looks at."""

import os
from pathlib import Path

SUPPRESSIONS = Path(__file__).with_name("threads.supp")


def send_reports_to(directory: Path) -> None:
    path = f'log_path="{directory}/report"'
    os.environ["ASAN_OPTIONS"] = path
    os.environ["UBSAN_OPTIONS"] = f"{path} print_stacktrace=1"
    os.environ["TSAN_OPTIONS"] = f'{path} suppressions="{SUPPRESSIONS}"'


def take_reports(directory: Path) -> str:
    texts = []
    for report in sorted(directory.iterdir()):
        texts.append(report.read_text(errors="replace")[:20_000])
        report.unlink()
    return "\n".join(texts)
