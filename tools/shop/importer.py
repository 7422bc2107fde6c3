"""CSV files into the shop: all of their rows, or none."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.shop.database import prepare, transaction
from tools.shop.layouts import LAYOUTS
from tools.shop.sheet import ImportFailed, Row, Sheet, read_sheet

__all__ = ["ImportFailed", "Imported", "import_csv"]

DEFAULT_CURRENCY = "CNY"
LINE_COLUMNS = ("order_id", "product_id", "quantity", "unit_price", "amount")
STORED_AS = {"product_id": "id", "weight_kg": "grams", "order_total": "total"}


@dataclass(frozen=True)
class Imported:
    path: Path
    kind: str
    added: int
    updated: int
    ignored: list[str]


def import_csv(database: Path, files: Sequence[Path]) -> list[Imported]:
    """Add what is new and update what is there, in one transaction. Raises ImportFailed."""
    sheets = sorted(map(read_sheet, files), key=lambda sheet: list(LAYOUTS).index(sheet.kind))
    _stop_on_problems(sheets)
    prepare(database)
    try:
        with transaction(database, write=True) as db:
            report = [_store(db, sheet) for sheet in sheets]
            _stop_on_problems(sheets)
    except sqlite3.Error as error:
        raise ImportFailed(f"{database}: {error}.") from error
    return report


def _stop_on_problems(sheets: Iterable[Sheet]) -> None:
    if problems := [problem for sheet in sheets for problem in sheet.problems]:
        raise ImportFailed(*problems)


def _store(db: sqlite3.Connection, sheet: Sheet) -> Imported:
    count = f"SELECT count(*) FROM {sheet.kind}"
    [before] = db.execute(count).fetchone()
    stored = _store_orders(db, sheet) if sheet.kind == "orders" else _store_list(db, sheet)
    added = db.execute(count).fetchone()[0] - before
    return Imported(sheet.path, sheet.kind, added, stored - added, sheet.ignored)


def _store_list(db: sqlite3.Connection, sheet: Sheet) -> int:
    """Products or shipping rates: a row for each."""
    key = LAYOUTS[sheet.kind][0].name
    known = db.execute(f"SELECT {STORED_AS.get(key, key)}, currency FROM {sheet.kind}")
    currencies = {name.lower(): currency for name, currency in known}
    first_lines: dict[str, int] = {}
    for line, row in sheet.rows.items():
        if (first := first_lines.setdefault(row[key].lower(), line)) != line:
            sheet.refuse(line, f"{row[key]} is already on line {first}; keep one")
        row["currency"] = row["currency"] or currencies.get(row[key].lower(), DEFAULT_CURRENCY)
        if "extra_kg" in row:
            row["extra_kg"] = row["extra_kg"] or 0
    _upsert(db, sheet.kind, list(sheet.rows.values()))
    return len(sheet.rows)


def _store_orders(db: sqlite3.Connection, sheet: Sheet) -> int:
    """A row for each item: the rows that share an order id are one order."""
    groups: dict[str, dict[int, Row]] = {}
    for line, row in sheet.rows.items():
        groups.setdefault(row["order_id"].lower(), {})[line] = row
    products = {row["id"].lower(): row for row in db.execute("SELECT id, price, currency FROM products")}
    orders: list[Row] = []
    items: list[tuple[str, str, int, int]] = []
    for lines in groups.values():
        order = _order_of(sheet, lines)
        bought = _items_of(db, sheet, order, lines, products)
        orders.append(order)
        items += [(order["id"], *item) for item in bought]
    if not sheet.problems:
        _upsert(db, "orders", orders)
        db.executemany("DELETE FROM order_items WHERE order_id = ?", ((order["id"],) for order in orders))
        db.executemany("INSERT INTO order_items VALUES (?, ?, ?, ?)", items)
    return len(orders)


def _order_of(sheet: Sheet, lines: dict[int, Row]) -> Row:
    (first_line, first), *others = lines.items()
    order = {name: value for name, value in first.items() if name not in LINE_COLUMNS}
    for line, row in others:
        for name, value in order.items():
            if value is None:
                order[name] = row[name]
            elif row[name] not in (None, value):
                sheet.refuse(
                    line, f"{name} differs from line {first_line}, which is the same order; make them agree"
                )
    return {"id": first["order_id"], "order_total": None} | order


def _items_of(
    db: sqlite3.Connection, sheet: Sheet, order: Row, lines: dict[int, Row], products: dict[str, sqlite3.Row]
) -> list[tuple[str, int, int]]:
    """Each item's product, quantity and amount. Settles the order's total and currency too."""
    stored = db.execute("SELECT * FROM orders WHERE id = ?", [order["id"]]).fetchone()
    charged = _stored_items(db, sheet, order, lines, stored) if stored else {}
    order["currency"] = order["currency"] or (stored and stored["currency"])
    items = []
    for line, row in lines.items():
        product = products.get(row["product_id"].lower())
        if product is None:
            sheet.refuse(line, f"no product has the id {row['product_id']}; import the products too")
            continue
        order["currency"] = order["currency"] or product["currency"]
        amount = row.get("amount")
        if amount is None and row.get("unit_price") is not None:
            amount = row["unit_price"] * row["quantity"]
        if amount is None:  # A list of new statuses must not reprice old orders.
            amount = charged.get((product["id"].lower(), row["quantity"]))
        if amount is None:
            amount = product["price"] * row["quantity"]
            if "amount" in row or "unit_price" in row:
                sheet.refuse(line, "the price is empty; fill it in")
            elif order["currency"] != product["currency"]:
                sheet.refuse(
                    line, f"{product['id']} is priced in {product['currency']}; give the line's amount"
                )
        if not row["quantity"] or amount >= 10**15:
            sheet.refuse(line, "the quantity must be at least 1, and the amount under ten trillion")
        items.append((product["id"], row["quantity"], amount))
    if order["order_total"] is None:
        unchanged = charged and charged == {(name.lower(), count): amount for name, count, amount in items}
        order["order_total"] = stored["total"] if unchanged else sum(amount for *_, amount in items)
    return items


def _stored_items(
    db: sqlite3.Connection, sheet: Sheet, order: Row, lines: dict[int, Row], stored: sqlite3.Row
) -> dict[tuple[str, int], int]:
    """What the order's items cost before. Refuses to undo anything that was approved in Slack."""
    items = db.execute(
        "SELECT lower(product_id), quantity, amount FROM order_items WHERE order_id = ?", [order["id"]]
    )
    charged = {(product_id, quantity): amount for product_id, quantity, amount in items}
    listed = {(row["product_id"].lower(), row["quantity"]) for row in lines.values()}
    if stored["cancelled_by"] and order["status"] != "cancelled":
        sheet.refuse(
            min(lines), f"{order['id']} was cancelled in Slack; mark it cancelled, or remove the row"
        )
    if stored["placed_by"] and listed != charged.keys():
        sheet.refuse(
            min(lines), f"{order['id']} was placed in Slack with other items; give this order another id"
        )
    return charged


def _upsert(db: sqlite3.Connection, table: str, rows: list[Row]) -> None:
    """A blank cell keeps what is stored. Column names come from LAYOUTS, never from the file."""
    names = list(rows[0])
    columns = [STORED_AS.get(name, name) for name in names]
    updates = ", ".join(f"{column} = coalesce(excluded.{column}, {column})" for column in columns)
    db.executemany(
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(names)}) "
        f"ON CONFLICT DO UPDATE SET {updates}",
        rows,
    )
