"""The benchmark's report."""

from collections.abc import Mapping
from statistics import median
from typing import Any

from rich.console import Console
from rich.table import Table

from tabmind_bench.measures import Samples


def summarise(measured: Mapping[str, Samples]) -> dict[str, Any]:
    """`ratios` are the peer's median cost over ours."""
    return {
        "ratios": {name: round(median(peer) / median(ours), 2) for name, (ours, peer) in measured.items()},
        "milliseconds": {
            name: {"tabmind": _spread(ours), "peer": _spread(peer)} for name, (ours, peer) in measured.items()
        },
    }


def _spread(samples: list[float]) -> dict[str, Any]:
    figures = {"median": median(samples), "min": min(samples), "max": max(samples)}
    return {name: round(value, 2) for name, value in figures.items()} | {"samples": [round(s, 2) for s in samples]}


def show(report: Mapping[str, Any]) -> None:
    console = Console(markup=False, highlight=False)
    console.print(f"{report['model']} on {report['backend']}, in Chromium {report['browser']}")
    if adapter := report.get("adapter"):
        caveat = " (a software GPU: its kernel times say little about real ones)" * adapter["software"]
        console.print(f"Adapter: {adapter['name']}{caveat}")
    table = Table("ms: median (min-max)", "Tabmind", report["peer"], "Ratio", box=None)
    for name, sides in report["milliseconds"].items():
        cells = (f"{side['median']:,.1f} ({side['min']:,.1f}-{side['max']:,.1f})" for side in sides.values())
        table.add_row(name, *cells, f"{report['ratios'][name]:.2f}")
    console.print(table)
    for side, counts in report.get("decode_step", {}).items():
        console.print(f"A decode step of {side}: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
