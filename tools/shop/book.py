"""The order book's rules and statements, within one transaction."""

import re
from collections.abc import Callable
from datetime import date
from math import ceil
from sqlite3 import Connection, Row
from typing import Any

import orjson

from tools.definition import ToolError
from tools.shop.database import money
from tools.terms import terms

Record = dict[str, Any]

PAGE = 20
MAX_SEARCH_TERMS = 16
FIRST_ORDER_NUMBER = 1001


class Book:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def find_products(self, query: str) -> Record:
        wanted = list(dict.fromkeys([query.strip(), *terms(query)]))[:MAX_SEARCH_TERMS]
        hits = " + ".join("(instr(words, lower(?)) > 0)" for _ in wanted)
        rows = self._db.execute(
            f"""SELECT *, {hits} AS hits, count(*) OVER () AS matches
            FROM (SELECT *, lower(printf('%s %s %s', id, name, english_name)) AS words FROM products)
            WHERE hits ORDER BY id = ? DESC, hits DESC, id LIMIT ?""",
            [*wanted, query.strip(), PAGE],
        ).fetchall()
        products = [
            _named(row)
            | {"price": money(row["price"]), "currency": row["currency"], "in_stock": row["stock"]}
            for row in rows
        ]
        return {"matches": rows[0]["matches"] if rows else 0, "products": products}

    def inventory(self, product_id: str) -> Record:
        product = self._product(product_id)
        return _named(product) | {"in_stock": product["stock"]}

    def shipping_fee(self, destination: str, product_id: str | None, quantity: int) -> Record:
        rate = self._rate(destination)
        answer = {
            "region": "anywhere without a rate of its own" if rate["region"] == "*" else rate["region"],
            "first_kg": money(rate["first_kg"]),
            "each_extra_kg": money(rate["extra_kg"]),
            "currency": rate["currency"],
        }
        if product_id is None:
            return answer
        if (grams := self._product(product_id)["grams"]) is None:
            return answer | {"note": "This product's weight is not on record, so only the rate is known."}
        kilograms = max(ceil(grams * quantity / 1000), 1)
        fee = rate["first_kg"] + rate["extra_kg"] * (kilograms - 1)
        return answer | {"charged_kg": kilograms, "fee": money(fee)}

    def list_orders(
        self, customer: str | None, status: str | None, since: date | None, until: date | None, page: int
    ) -> Record:
        matching = """FROM orders WHERE (:customer IS NULL OR instr(lower(customer), lower(:customer)))
            AND (:status IS NULL OR status = :status)
            AND (:since IS NULL OR placed_on >= :since) AND (:until IS NULL OR placed_on <= :until)"""
        values = {
            "customer": customer or None,
            "status": status,
            "since": since and since.isoformat(),
            "until": until and until.isoformat(),
            "skip": (page - 1) * PAGE,
        }
        [matches] = self._db.execute(f"SELECT count(*) {matching}", values).fetchone()
        rows = self._db.execute(
            f"SELECT * {matching} ORDER BY placed_on DESC, rowid DESC LIMIT {PAGE} OFFSET :skip", values
        )
        orders = [self._summary(row) | _some(row, "placed_on") for row in rows]
        return {"matches": matches, "page": page, "pages": ceil(matches / PAGE), "orders": orders}

    def order(self, order_id: str) -> Record:
        order = self._order(order_id)
        items = [
            _named(item) | {"quantity": item["quantity"], "amount": money(item["amount"])}
            for item in self._items(order)
        ]
        tickets = self._db.execute(
            """SELECT 'T' || id AS ticket_id, kind, subject, opened_at FROM tickets
            WHERE order_id = ? ORDER BY id DESC LIMIT ?""",
            [order["id"], PAGE],
        )
        details = _some(order, "placed_on", "phone", "address", "note", "cancel_reason", "refund_status")
        return self._summary(order) | details | {"items": items, "tickets": [dict(row) for row in tickets]}

    def shipment(self, order_id: str) -> Record:
        order = self._order(order_id)
        progress = _some(
            order, "status", "placed_on", "carrier", "tracking_number", "shipped_on", "delivered_on"
        )
        return {"order_id": order["id"], "shipped": order["status"] in ("shipped", "delivered")} | progress

    def refund(self, order_id: str) -> Record:
        order = self._order(order_id)
        answer = {"order_id": order["id"], "order_status": order["status"]}
        answer["refund_status"] = order["refund_status"] or "none on record"
        if order["refund_amount"] is not None:
            answer |= {"refund_amount": money(order["refund_amount"]), "currency": order["currency"]}
        return answer

    # Facts for cards. Each refuses whatever its write would refuse.

    def quote(self, product_id: str, quantity: int) -> Record:
        product = self._product(product_id)
        if product["stock"] < quantity:
            raise ToolError(f"Only {product['stock']} of {product['id']} are in stock, not {quantity}.")
        amount = money(product["price"] * quantity)
        return {"items": f"{quantity} × {product['name']}", "amount": amount, "currency": product["currency"]}

    def order_facts(self, order_id: str) -> Record:
        return self._summary(self._order(order_id))

    def urgeable(self, order_id: str) -> Record:
        facts = self.order_facts(order_id)
        if facts["status"] in ("delivered", "cancelled"):
            raise ToolError(f"Order {facts['order_id']} is {facts['status']}, so there is nothing to chase.")
        return facts

    def cancellable(self, order_id: str) -> Record:
        facts = self.order_facts(order_id)
        if facts["status"] not in ("pending", "paid"):
            raise ToolError(
                f"Order {facts['order_id']} is already {facts['status']}, so it can't be cancelled."
            )
        return facts | {"refund": money(_owed(self._order(order_id)))}

    # Writes.

    def once(self, idempotency_key: str, write: Callable[["Book"], Record]) -> Record:
        """The key commits with the write, so a second attempt gets the first one's result."""
        earlier = self._db.execute("SELECT result FROM writes WHERE idempotency_key = ?", [idempotency_key])
        if row := earlier.fetchone():
            return dict(orjson.loads(row["result"]))
        result = write(self)
        self._db.execute("INSERT INTO writes VALUES (?, ?)", [idempotency_key, orjson.dumps(result).decode()])
        return result

    def create_order(self, product_id: str, quantity: int, by: str, **details: str | None) -> Record:
        self.quote(product_id, quantity)
        product = self._product(product_id)
        [last] = self._db.execute(
            "SELECT max(CAST(substr(id, 3) AS INTEGER)) FROM orders WHERE id LIKE 'SO%' AND length(id) < 20"
        ).fetchone()
        order_id = f"SO{max((last or 0) + 1, FIRST_ORDER_NUMBER)}"
        total = product["price"] * quantity
        self._db.execute("UPDATE products SET stock = stock - ? WHERE id = ?", [quantity, product["id"]])
        self._db.execute(
            """INSERT INTO orders
                (id, status, total, currency, customer, phone, address, note, placed_on, placed_by)
            VALUES (:id, 'pending', :total, :currency, :customer, :phone, :address, :note,
                    date('now', 'localtime'), :by)""",
            {"id": order_id, "total": total, "currency": product["currency"], "by": by, **details},
        )
        self._db.execute(
            "INSERT INTO order_items VALUES (?, ?, ?, ?)", [order_id, product["id"], quantity, total]
        )
        return self.order_facts(order_id) | {"stock_left": product["stock"] - quantity}

    def urge_order(self, order_id: str, reason: str | None, by: str) -> Record:
        order_id = self.urgeable(order_id)["order_id"]
        return self._open_ticket("urge", order_id, f"催单 {order_id}", reason, "high", by)

    def cancel_order(self, order_id: str, reason: str | None, by: str) -> Record:
        facts = self.cancellable(order_id)
        order = self._order(order_id)
        for item in self._items(order):
            self._db.execute(
                "UPDATE products SET stock = stock + ? WHERE id = ?", [item["quantity"], item["id"]]
            )
        self._db.execute(
            "UPDATE orders SET status = 'cancelled', cancelled_by = ?, cancel_reason = ? WHERE id = ?",
            [by, reason, order["id"]],
        )
        if owed := _owed(order):
            self._db.execute(
                "UPDATE orders SET refund_status = 'pending', refund_amount = ? WHERE id = ?",
                [owed, order["id"]],
            )
        return facts | {"status": "cancelled"} | _some(self._order(order_id), "refund_status")

    def create_ticket(
        self, subject: str, details: str | None, order_id: str | None, priority: str, by: str
    ) -> Record:
        order_id = self._order(order_id)["id"] if order_id else None
        return self._open_ticket("support", order_id, subject, details, priority, by)

    def _open_ticket(
        self, kind: str, order_id: str | None, subject: str, details: str | None, priority: str, by: str
    ) -> Record:
        added = self._db.execute(
            """INSERT INTO tickets (kind, order_id, subject, details, priority, opened_by)
            VALUES (?, ?, ?, ?, ?, ?)""",
            [kind, order_id, subject, details, priority, by],
        )
        return {
            "ticket_id": f"T{added.lastrowid}",
            "order_id": order_id,
            "subject": subject,
            "status": "open",
        }

    def _product(self, product_id: str) -> Row:
        row: Row | None = self._db.execute(
            "SELECT * FROM products WHERE id = ?", [product_id.strip()]
        ).fetchone()
        if row is None:
            raise ToolError(
                f"No product has the id {product_id}. Get the id from find_products.", "not_found"
            )
        return row

    def _order(self, order_id: str) -> Row:
        row: Row | None = self._db.execute("SELECT * FROM orders WHERE id = ?", [order_id.strip()]).fetchone()
        if row is None:
            raise ToolError(f"No order has the id {order_id}. Ask the user, or use list_orders.", "not_found")
        return row

    def _rate(self, destination: str) -> Row:
        """The rate of the smallest place in the address that has one. 北京路 is no match for 北京."""
        rates: dict[str, Row] = {
            "".join(_places(name)): rate
            for rate in self._db.execute("SELECT * FROM shipping_rates")
            for name in filter(None, (rate["region"], rate["english_name"]))
        }
        places = _places(destination)
        starts = []
        if len(places) == 1 or (places and not destination.isascii()):  # As in 上海浦东, with no separator.
            starts = [name for name in rates if re.match(f"{re.escape(name)}(?![a-z])", places[0])]
        smallest_first = places if destination.isascii() else reversed(places)
        for place in (*smallest_first, *sorted(starts, key=len, reverse=True), "*"):
            if place in rates:
                return rates[place]
        raise ToolError(f"The shop has no shipping rate for {destination}.", "not_found")

    def _items(self, order: Row) -> list[Row]:
        return self._db.execute(
            """SELECT id, name, english_name, quantity, amount
            FROM order_items JOIN products ON id = product_id
            WHERE order_id = ? ORDER BY order_items.rowid""",
            [order["id"]],
        ).fetchall()

    def _summary(self, order: Row) -> Record:
        return {
            "order_id": order["id"],
            **_some(order, "status", "customer"),
            "items": ", ".join(f"{item['quantity']} × {item['name']}" for item in self._items(order)),
            "amount": money(order["total"]),
            "currency": order["currency"],
        }


def _owed(order: Row) -> int:
    """What cancelling would pay back. An earlier refund whose amount is not on record was of everything."""
    paid: int = order["total"] if order["status"] == "paid" else 0
    refunded: int = (order["refund_amount"] or paid) if order["refund_status"] == "refunded" else 0
    return max(paid - refunded, 0)


def _places(address: str) -> list[str]:
    parts = re.split(r"[,，/省市]|自治区|^中国|\bprovince\b|\bcity\b", address.casefold())
    return [part.strip() for part in parts if part.strip()]


def _named(product: Row) -> Record:
    return {"product_id": product["id"]} | _some(product, "name", "english_name")


def _some(row: Row, *columns: str) -> Record:
    return {column: row[column] for column in columns if row[column] is not None}
