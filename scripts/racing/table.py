"""Markdown tables, printed a row at a time."""

from pathlib import Path


def header(*titles: str) -> None:
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def size(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"


def ratio(larger: float, smaller: float) -> str:
    return f"{larger / smaller:.1f}x"


def files(paths: list[Path]) -> str:
    return f"{len(paths):,}, {size(sum(path.stat().st_size for path in paths))}"
