"""Numbers, money and dates as spreadsheets spell them. Each reader raises ValueError instead of guessing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

LARGEST_NUMBER = 10**11
SIGNS = {"¥": ("CNY", "JPY"), "$": ("USD", "HKD", "SGD", "AUD", "CAD", "NZD", "TWD", "MXN")}
CURRENCY_NAMES = {"元": "CNY", "RMB": "CNY", "人民币": "CNY", "CN¥": "CNY", "€": "EUR", "£": "GBP"}
CURRENCY_NAMES |= {"US$": "USD", "HK$": "HKD", "美元": "USD", "欧元": "EUR", "港币": "HKD", "日元": "JPY"}
CURRENCIES = {*SIGNS["¥"], *SIGNS["$"], "EUR", "GBP", "CHF", "SEK", "NOK", "DKK", "PLN", "CZK", "RUB", "TRY"}
CURRENCIES |= {"MOP", "KRW", "MYR", "THB", "IDR", "VND", "PHP", "INR", "AED", "SAR", "ILS", "ZAR", "BRL"}

AMOUNT = re.compile(r"([^\d.,+\-(]{0,5}?) ?\+?([\d.,][\d.,'’ ]{0,30}?) ?([^\d.,]{0,5})")
NUMBER_WITH_MARK = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{2}})*(?:[{group}'’ ]\d{{3}})+)(?:[{mark}](\d+))?"
    )
    for mark, group in (".,", ",.")
}
ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d\d", re.IGNORECASE)
TIME_OF_DAY = re.compile(r"[ T,]+(?:[上下]午 ?)?\d{1,2}:\d\d.*")
YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d{1,2}) ?[-/.月] ?(\d{1,2}) ?[日号]?|(\d{4})(\d\d)(\d\d)")
YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4})")
NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y", "%A %B %d %Y", "%A %d %B %Y")


def halfwidth(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def code(text: str) -> str:
    """An id, a phone or a tracking number, all of whose digits matter."""
    if ROUNDED_BY_A_SPREADSHEET.fullmatch(text):
        raise ValueError("has lost digits to a spreadsheet; format the column as text and enter it again")
    return halfwidth(text.removeprefix("'"))


def choice(text: str, spellings: Mapping[str, str]) -> str:
    """`spellings` gives each value's other names, separated by spaces."""
    for value, others in spellings.items():
        if text.casefold() in (value, *others.split()):
            return value
    raise ValueError(f"is not one of {', '.join(spellings)}")


def currency(marks: Iterable[str]) -> str | None:
    """The one currency that all of a row's signs and codes can mean."""
    possible: tuple[str, ...] | None = None
    for mark in filter(None, marks):
        mark = halfwidth(mark).upper()
        meanings = SIGNS.get(mark) or (CURRENCY_NAMES.get(mark, mark),)
        if meanings[0] not in CURRENCIES:
            raise ValueError(
                f"is marked {mark}, which is no currency that the shop knows, such as CNY or USD"
            )
        possible = tuple(name for name in possible or meanings if name in meanings)
        if not possible:
            raise ValueError("the row has more than one currency; use one")
    return possible[0] if possible else None


def split_amount(text: str) -> tuple[str, str]:
    """The digits, and the sign or unit beside them."""
    found = AMOUNT.fullmatch(halfwidth(text))
    if not found or (found[1] and found[3]):
        raise ValueError("is not a plain number of zero or more, such as 1299.50")
    return found[2], (found[1] or found[3]).strip()


class Numbers:
    """Whether 1,234 is a thousand or a fraction is learnt from the file's other numbers."""

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        marks: set[str] = set()
        for cell in cells:
            if not cell.isdigit():
                with suppress(ValueError):
                    if len(readings := _readings(split_amount(cell)[0])) == 1:
                        marks.update(readings)
        self._mark = marks.pop() if len(marks) == 1 else None
        # Spreadsheets separate with commas only where the comma is not the decimal mark.
        self._commas_group = delimiter == "," and not marks

    def scaled(self, digits: str, places: int) -> int:
        """The number in units of its last permitted decimal place."""
        readings = _readings(digits)
        if not readings:
            raise ValueError("is not a number")
        mark = self._mark or ("." if "," in digits and self._commas_group else None)
        if len(set(readings.values())) == 1:
            number = next(iter(readings.values()))
        elif mark:
            number = readings[mark]
        else:
            raise ValueError("could be thousands or a fraction; write it with no thousands separator")
        if number >= LARGEST_NUMBER:
            raise ValueError(f"is too large; the limit is {LARGEST_NUMBER:,}")
        scaled = number.scaleb(places)
        if abs(scaled - round(scaled)) > Decimal("1e-6"):  # Forgives a spreadsheet's 89.90000000000001.
            raise ValueError(
                f"has more than {places} decimals; round it" if places else "is not a whole number"
            )
        return round(scaled)


def _readings(digits: str) -> dict[str, Decimal]:
    """The number under each decimal mark that can explain its spelling."""
    return {
        mark: Decimal(re.sub(r"\D", "", found[1]) + "." + (found[2] or "0"))
        for mark, pattern in NUMBER_WITH_MARK.items()
        if (found := pattern.fullmatch(digits))
    }


class Dates:
    """Whether 01/02/2027 starts with the day or the month is learnt from the file's other dates."""

    def __init__(self, cells: Iterable[str]) -> None:
        found = [match for cell in cells if (match := YEAR_LAST.match(halfwidth(cell)))]
        self._day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
        self._month_first = any(int(match[3]) > 12 for match in found)

    def read(self, text: str) -> str:
        text = TIME_OF_DAY.sub("", halfwidth(text))
        if found := YEAR_FIRST.fullmatch(text):
            year, month, day = map(int, filter(None, found.groups()))
        elif found := YEAR_LAST.fullmatch(text):
            day, month, year = int(found[1]), int(found[3]), int(found[4])
            if day != month and self._day_first == self._month_first:
                raise ValueError("could start with the day or the month; write dates as YYYY-MM-DD")
            if self._month_first:
                day, month = month, day
        else:
            return _with_named_month(text)
        try:
            return date(year, month, day).isoformat()
        except ValueError:
            raise ValueError("is not a day of the calendar") from None


def _with_named_month(text: str) -> str:
    words = " ".join(re.findall(r"[^\s,./-]+", text))
    for spelling in NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date().isoformat()
    raise ValueError("is not a date with a four-digit year; write it as YYYY-MM-DD")
