"""A CSV file as a spreadsheet saved it, read into typed rows or into problems by line."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from tools.shop import cells
from tools.shop.layouts import LAYOUTS, REFUND_STATUSES, STATUSES, Column, plain
from tools.text import decode

MAX_FILE_BYTES = 100 * 1024 * 1024
HEADER_WITHIN = 30
FOOTERS = ("total", "totals", "grandtotal", "合计", "总计")
WEIGHT_PLACES = {"kg": 3, "千克": 3, "公斤": 3, "g": 0, "克": 0}
MAX_PROBLEMS = 50

Row = dict[str, Any]


class ImportFailed(Exception):
    def __init__(self, *problems: str) -> None:
        more = ["…and there may be more."] if len(problems) >= MAX_PROBLEMS else []
        super().__init__("\n".join(["Nothing was imported.", *problems[:MAX_PROBLEMS], *more]))
        self.problems = problems


@dataclass
class Sheet:
    path: Path
    kind: str
    columns: list[str]
    ignored: list[str]
    """Headers that mean nothing to the shop."""
    rows: dict[int, Row] = field(default_factory=dict)
    """By line. A blank cell is None, money is in hundredths, and weight in grams."""
    problems: list[str] = field(default_factory=list)

    def refuse(self, line: int, why: str) -> None:
        self.problems.append(f"{self.path}, line {line}: {why}.")
        if len(self.problems) >= MAX_PROBLEMS:
            raise ImportFailed(*self.problems)


def read_sheet(path: Path) -> Sheet:
    text = re.sub("[\0\x1a\u200b\ufeff]", "", _text_of(path)).replace("\xa0", " ")
    kind, delimiter, header_line, header = _find_header(path, text)
    places = _places(kind, header)
    ignored = [name for place, name in enumerate(header) if name and place not in places]
    sheet = Sheet(path, kind, [column.name for column in places.values()], ignored)
    for name in {name for name in sheet.columns if sheet.columns.count(name) > 1}:
        twins = " and ".join(header[place] for place, column in places.items() if column.name == name)
        raise ImportFailed(f"{path}, line {header_line}: {twins} both mean {name}; rename or remove one.")

    records: dict[int, list[str]] = {}
    for line, record in _records(text, delimiter):
        if line <= header_line or record == header:
            continue
        if isinstance(record, csv.Error):
            sheet.refuse(line, f"the quotes don't pair up, or a cell is too long ({record})")
        elif any(record[len(header) :]):
            sheet.refuse(
                line, f"there are more cells than headers; put quotes around any {delimiter!r} in a cell"
            )
        elif len(record) <= max(places) and not _is_footer(record, places):
            sheet.refuse(line, "there are fewer cells than headers; complete the row, or remove it")
        elif not _is_footer(record, places):
            records[line] = record
    _read_cells(sheet, records, places, header, delimiter)
    if not sheet.rows and not sheet.problems:
        sheet.refuse(header_line, "there are no rows under the header")
    return sheet


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ImportFailed(f"{path}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise ImportFailed(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB; split it.")
    try:
        return decode(data)
    except UnicodeError:
        raise ImportFailed(f'{path} is not text in UTF-8, UTF-16 or GBK. Save it as "CSV UTF-8".') from None


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Each record that is not blank, with the line that it starts on."""
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            record = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            yield line, error
        else:
            if any(record):
                yield line, record


def _find_header(path: Path, text: str) -> tuple[str, str, int, list[str]]:
    """The first row that has all the columns of some kind of file settles the kind and the delimiter."""
    candidates = []
    for delimiter in ",;\t|":
        for line, record in islice(_records(text[:100_000], delimiter), HEADER_WITHIN):
            if not isinstance(record, csv.Error):
                for kind, layout in LAYOUTS.items():
                    found = set(_places(kind, record).values())
                    missing = [column.name for column in layout if column.required and column not in found]
                    candidates.append((bool(missing), -len(found), line, kind, delimiter, record, missing))
    if candidates:
        _, known, line, kind, delimiter, header, missing = min(candidates)
        if not missing:
            return kind, delimiter, line, header
        if -known > 1:
            raise ImportFailed(
                f"{path}, line {line}: this looks like {kind}; add the column {', '.join(missing)}."
            )
    needs = "; ".join(
        f"{kind} need {', '.join(column.name for column in layout if column.required)}"
        for kind, layout in LAYOUTS.items()
    )
    raise ImportFailed(f"{path}: found no header row. Save it as CSV with one: {needs}.")


@cache
def _spellings(kind: str) -> dict[str, Column]:
    return {
        name: column for column in LAYOUTS[kind] for name in (plain(column.name), *column.other_names.split())
    }


def _places(kind: str, header: list[str]) -> dict[int, Column]:
    known = _spellings(kind)
    return {place: known[name] for place, name in enumerate(map(plain, header)) if name in known}


def _is_footer(record: list[str], places: dict[int, Column]) -> bool:
    """A row of sums, which lacks something that every real row has."""
    return next(filter(None, record)).casefold().strip(":： ").replace(" ", "") in FOOTERS and not all(
        place < len(record) and record[place] for place, column in places.items() if column.required
    )


def _read_cells(
    sheet: Sheet, records: dict[int, list[str]], places: dict[int, Column], header: list[str], delimiter: str
) -> None:
    def cells_of(*types: str) -> set[str]:
        chosen = [place for place, column in places.items() if column.type in types]
        return {record[place] for record in records.values() for place in chosen}

    numbers = cells.Numbers(cells_of("count", "money", "weight"), delimiter)
    dates = cells.Dates(cells_of("date"))
    readers = [
        (place, column, _reader(column, header[place], numbers, dates)) for place, column in places.items()
    ]
    for line, record in records.items():
        row: Row = {}
        marks: list[str] = []
        for place, column, read in readers:
            try:
                if column.required and not record[place]:
                    raise ValueError("is empty; fill it in")
                value = read(record[place]) if record[place] else None
            except ValueError as error:
                shown = f" {record[place][:40]!r}" if record[place] else ""
                sheet.refuse(line, f"{header[place]}{shown} {error}")
                continue
            if value and column.type == "money":
                value, *signs = value
                marks += signs
            row[column.name] = value
        if len(row) == len(readers):
            try:
                sheet.rows[line] = row | {"currency": cells.currency((row.get("currency") or "", *marks))}
            except ValueError as error:
                sheet.refuse(line, str(error))


def _reader(column: Column, header: str, numbers: cells.Numbers, dates: cells.Dates) -> Callable[[str], Any]:
    bracketed = re.search(r"\((.*)\)", cells.halfwidth(header))
    header_unit = bracketed[1].strip() if bracketed else ""

    def money(text: str) -> tuple[int, str, str]:
        digits, sign = cells.split_amount(text)
        cells.currency((sign, header_unit))
        return numbers.scaled(digits, 2), sign, header_unit

    def count(text: str) -> int:
        digits, unit = cells.split_amount(text)
        if {unit, header_unit} - {"", "件", "个", "台", "pcs", "units"}:
            raise ValueError("is not a plain number of units")
        return numbers.scaled(digits, 0)

    def weight(text: str) -> int:
        digits, unit = cells.split_amount(text)
        unit = (unit or header_unit or ("kg" if plain(header).endswith("kg") else "")).casefold()
        if unit not in WEIGHT_PLACES:
            raise ValueError("needs a unit, kg or g, in the cell or in brackets in the header")
        return numbers.scaled(digits, WEIGHT_PLACES[unit])

    repetitive: dict[str, Callable[[str], Any]] = {
        "money": money,
        "count": count,
        "weight": weight,
        "date": dates.read,
        "currency": lambda text: cells.currency((text,)),
        "status": lambda text: cells.choice(text, STATUSES),
        "refund_status": lambda text: cells.choice(text, REFUND_STATUSES),
    }
    if column.type in repetitive:
        return cache(repetitive[column.type])
    return cells.code if column.type == "code" else str
