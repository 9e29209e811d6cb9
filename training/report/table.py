"""One table of a report, as a reader sees it and as CSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from petpacs.dicom_sr.subtype.steps import Estimate

Cell = str | int | float | Estimate | None
Row = Mapping[str, Cell]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]

    @property
    def headers(self) -> list[str]:
        return list(dict.fromkeys(header for row in self.rows for header in row))

    def texts(self) -> list[list[str]]:
        return [[_text(header, row.get(header)) for header in self.headers] for row in self.rows]

    def write_csv(self, path: Path, *, simulated: bool) -> None:
        """Every row says whether it is simulated, since rows get copied out of their files."""
        label = {"Data": "simulated"} if simulated else {}
        records = [label | dict(_columns(row)) for row in self.rows]
        # The mark lets Excel know that the text is UTF-8.
        pd.DataFrame(records, dtype=object).to_csv(path, index=False, encoding="utf-8-sig")


def _text(header: str, cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case Estimate(value=value, low=low, high=high):
            return f"{value:.3f} ({low:.3f} to {high:.3f})"
        case float() if header.split()[-1] == "p" and cell < 0.001:
            return "<0.001"
        case float() if header.endswith("mL"):
            return f"{cell:.1f}"
        case float():
            return f"{cell:.3f}"
    return str(cell)


def _columns(row: Row) -> Iterator[tuple[str, Cell]]:
    for header, cell in row.items():
        if isinstance(cell, Estimate):
            yield from (
                (header, cell.value),
                (f"{header} low", cell.low),
                (f"{header} high", cell.high),
            )
        elif isinstance(cell, str) and cell.startswith(_FORMULA_STARTS):
            yield header, f"'{cell}"
        else:
            yield header, cell
