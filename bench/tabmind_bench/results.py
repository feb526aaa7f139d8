"""The benchmark's report."""

from collections.abc import Mapping
from statistics import median
from typing import Any

from rich.console import Console
from rich.table import Table

Samples = tuple[list[float], list[float]]  # milliseconds: ours, then the peer's


def summarise(measured: Mapping[str, Samples]) -> dict[str, Any]:
    """`ratios` are the peer's median cost over ours."""
    return {
        "ratios": {name: round(median(peer) / median(ours), 2) for name, (ours, peer) in measured.items()},
        "milliseconds": {
            name: {"tabmind": spread_of(ours), "peer": spread_of(peer)} for name, (ours, peer) in measured.items()
        },
    }


def spread_of(samples: list[float]) -> dict[str, Any]:
    figures = {"median": median(samples), "min": min(samples), "max": max(samples)}
    return {name: round(value, 2) for name, value in figures.items()} | {"samples": [round(s, 2) for s in samples]}


def show(report: Mapping[str, Any]) -> None:
    console = Console(markup=False, highlight=False)
    if adapter := report.get("adapter"):
        caveat = " (a software GPU: its kernel times say little about real ones)" * adapter["software"]
        console.print(f"Adapter: {adapter['name']}{caveat}")
    for suffix in ("", "_wllama"):
        if f"ratios{suffix}" in report:
            table = Table("ms: median (min-max)", "Tabmind", report[f"peer{suffix}"], "Ratio", box=None)
            for name, sides in report[f"milliseconds{suffix}"].items():
                table.add_row(name, *map(_cell, sides.values()), f"{report[f'ratios{suffix}'][name]:.2f}")
            console.print(table)
    for side, counts in report.get("decode_step", {}).items():
        console.print(f"A decode step of {side}: {_listed(counts)}")
    if "passes_per_token" in report:
        console.print(f"Forward passes a token: {_listed(report['passes_per_token'])}")
    for name, value in report.items():
        if name.endswith("_ms") and isinstance(value, dict):
            console.print(f"{name}: {_cell(value)}")
        elif not isinstance(value, dict | None):
            console.print(f"{name}: {value}")


def _cell(spread: Mapping[str, float]) -> str:
    return f"{spread['median']:,.1f} ({spread['min']:,.1f}-{spread['max']:,.1f})"


def _listed(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
