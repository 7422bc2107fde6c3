"""The shop's tools, as the model reads them."""

import logging
import sqlite3
from collections.abc import Callable
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from tools import Context, Stated, ToolError, tool
from tools.definition import Tool
from tools.shop.book import Book, Record
from tools.shop.database import prepare, transaction

logger = logging.getLogger(__name__)

ProductId = Annotated[str, Stated, Field(description="The product's id, from the user or find_products.")]
OrderId = Annotated[str, Stated, Field(description="The order's id, from the user or list_orders.")]
Quantity = Annotated[int, Field(ge=1, le=100_000, description="How many units.")]
Status = Literal["pending", "paid", "shipped", "delivered", "cancelled"]


def shop_tools(path: Path) -> list[Tool]:
    """Eleven tools for the model, and the internal lookups of the four that write."""
    prepare(path)
    return [*_reads(path), *_writes(path)]


def _read(path: Path, ask: Callable[[Book], Record]) -> Record:
    with transaction(path) as db:
        return ask(Book(db))


def _write(path: Path, ctx: Context, change: Callable[[Book], Record]) -> Record:
    committing = False
    try:
        with transaction(path, write=True) as db:
            result = Book(db).once(ctx.idempotency_key, change)
            committing = True
    except sqlite3.OperationalError as error:
        if committing:
            raise
        logger.exception("The shop's database refused a write")
        raise ToolError(
            "The shop's database is busy or unwritable. Nothing changed.", "unavailable"
        ) from error
    return result


@cache
def _reads(path: Path) -> tuple[Tool, ...]:
    @tool(
        read_only=True, group="shop", examples=["How much is the wireless keyboard?", "有哪些商品？多少钱？"]
    )
    def find_products(query: str = "") -> Record:
        """Search products by name, for their id, price and stock.
        Use it first when a product is named without its id.

        Args:
            query: Words from the name, in Chinese or English. Empty lists all.
        """
        return _read(path, lambda book: book.find_products(query))

    @tool(read_only=True, group="shop", examples=["How many are left in stock?", "还有多少库存？"])
    def get_inventory(product_id: ProductId) -> Record:
        """Units in stock of one product whose id is known. Not for prices or names: use find_products."""
        return _read(path, lambda book: book.inventory(product_id))

    @tool(
        read_only=True, group="shop", examples=["What does delivery to Beijing cost?", "寄到上海运费多少？"]
    )
    def get_shipping_fee(
        destination: str, product_id: ProductId | None = None, quantity: Quantity = 1
    ) -> Record:
        """The cost of sending goods somewhere. Not for where a parcel is: use track_shipment.

        Args:
            destination: Province and city.
        """
        return _read(path, lambda book: book.shipping_fee(destination, product_id or None, quantity))

    @tool(
        read_only=True, group="shop", examples=["Show this week's unpaid orders", "这位客户最近有哪些订单？"]
    )
    def list_orders(
        customer: str | None = None,
        status: Status | None = None,
        since: date | None = None,
        until: date | None = None,
        page: Annotated[int, Field(ge=1, le=100_000)] = 1,
    ) -> Record:
        """List orders, newest first. Use it when no order id is known.
        Give only the filters that the user asked for.

        Args:
            customer: Part of the customer's name.
            status: pending is unpaid; paid is waiting to ship.
            since: First day placed.
            until: Last day placed.
            page: 20 orders a page.
        """
        return _read(path, lambda book: book.list_orders(customer, status, since, until, page))

    @tool(read_only=True, group="shop", mask=["phone"], examples=["What is in this order?", "查一下订单详情"])
    def get_order(order_id: OrderId) -> Record:
        """One order's status, items, amount, customer, address and tickets.
        For delivery use track_shipment.
        """
        return _read(path, lambda book: book.order(order_id))

    @tool(read_only=True, group="shop", examples=["Where is my order?", "订单发货了吗？快递到哪了？"])
    def track_shipment(order_id: OrderId) -> Record:
        """Whether an order has shipped or arrived, with carrier and tracking number.
        Use it for any question about progress, even an impatient one.
        """
        return _read(path, lambda book: book.shipment(order_id))

    @tool(read_only=True, group="shop", examples=["Has the refund gone through?", "退款到账了吗？"])
    def get_refund_status(order_id: OrderId) -> Record:
        """The state and amount of an order's refund. It does not start a refund."""
        return _read(path, lambda book: book.refund(order_id))

    return (
        find_products,
        get_inventory,
        get_shipping_fee,
        list_orders,
        get_order,
        track_shipment,
        get_refund_status,
    )


@cache
def _writes(path: Path) -> tuple[Tool, ...]:
    @tool(read_only=True, internal=True, group="shop")
    def quote_order(product_id: ProductId, quantity: Quantity) -> Record:
        """What a new order would hold and cost."""
        return _read(path, lambda book: book.quote(product_id, quantity))

    @tool(
        idempotent=True,
        group="shop",
        lookup=quote_order,
        key=["product_id", "quantity"],
        examples=["Order 3 of them", "帮我下单，买 2 个"],
    )
    def create_order(
        product_id: ProductId,
        quantity: Quantity,
        ctx: Context,
        customer: str | None = None,
        phone: str | None = None,
        address: str | None = None,
        note: str | None = None,
    ) -> Record:
        """Place a new order for one product and take its stock. Use it when the user asks to order or buy.
        Not for checking stock or price. Leave out optional details that the user did not give.

        Args:
            customer: The buyer's name.
            phone: The buyer's phone.
            address: Where to deliver.
            note: For the merchant.
        """
        details = {"customer": customer, "phone": phone, "address": address, "note": note}
        return _write(path, ctx, lambda book: book.create_order(product_id, quantity, ctx.asker, **details))

    @tool(read_only=True, internal=True, group="shop")
    def check_urge(order_id: OrderId) -> Record:
        """The order that would be chased."""
        return _read(path, lambda book: book.urgeable(order_id))

    @tool(
        title="催单",
        idempotent=True,
        group="shop",
        lookup=check_urge,
        key=["order_id"],
        examples=["Chase this order", "帮我催单，催一下发货"],
    )
    def urge_order(order_id: OrderId, ctx: Context, reason: str | None = None) -> Record:
        """催单: open a ticket that asks the merchant to hurry an order. Use it only when the user
        asks to chase or hurry one. Not for questions about progress: use track_shipment.

        Args:
            reason: Why it is urgent, if the user said.
        """
        return _write(path, ctx, lambda book: book.urge_order(order_id, reason, ctx.asker))

    @tool(read_only=True, internal=True, group="shop")
    def check_cancel(order_id: OrderId) -> Record:
        """The order that would be cancelled, and its refund."""
        return _read(path, lambda book: book.cancellable(order_id))

    @tool(
        idempotent=True,
        group="shop",
        lookup=check_cancel,
        key=["order_id"],
        examples=["Cancel that order", "取消订单，不要了"],
    )
    def cancel_order(order_id: OrderId, ctx: Context, reason: str | None = None) -> Record:
        """Cancel an unshipped order, put its stock back and, if it was paid, record a refund as due.
        Use it only when the user asks to cancel. Not for returning shipped goods: use create_ticket.

        Args:
            reason: Why, if the user said.
        """
        return _write(path, ctx, lambda book: book.cancel_order(order_id, reason, ctx.asker))

    @tool(read_only=True, internal=True, group="shop")
    def check_ticket(order_id: OrderId | None = None) -> Record:
        """The order that a ticket would be about."""
        return _read(path, lambda book: book.order_facts(order_id) if order_id else {})

    @tool(
        idempotent=True,
        group="shop",
        lookup=check_ticket,
        key=["order_id", "subject"],
        examples=["It arrived broken, open a ticket", "客户投诉要退货，建个工单"],
    )
    def create_ticket(
        subject: Annotated[str, Field(min_length=1)],
        ctx: Context,
        details: str | None = None,
        order_id: OrderId | None = None,
        priority: Literal["low", "normal", "high"] = "normal",
    ) -> Record:
        """Open a support ticket for a person to handle: damage, a return, a complaint, a changed address.
        Not for hurrying an order (urge_order) or cancelling one (cancel_order).

        Args:
            subject: The problem in one line.
            details: What the user reported.
            priority: high only if the user says it is urgent.
        """
        return _write(
            path, ctx, lambda book: book.create_ticket(subject, details, order_id, priority, ctx.asker)
        )

    return (
        create_order,
        urge_order,
        cancel_order,
        create_ticket,
        quote_order,
        check_urge,
        check_cancel,
        check_ticket,
    )
