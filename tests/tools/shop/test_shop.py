import asyncio

import pytest

from tests.tools.calling import call, context
from tools.registry import Registry
from tools.shop import add_samples, backup, shop_tools


@pytest.fixture(autouse=True)
def samples(database):
    add_samples(database)


async def stock(shop, product_id="A001"):
    return (await shop("get_inventory", product_id=product_id)).value["in_stock"]


async def test_a_new_shop_is_empty_and_private(tmp_path):
    registry = Registry(shop_tools(tmp_path / "new.db"))
    assert (await call(registry["find_products"])).value == {"matches": 0, "products": []}
    assert (await call(registry["get_shipping_fee"], destination="上海")).kind == "not_found"
    assert (tmp_path / "new.db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("query", ["无线键盘", "wireless keyboards", "a001", "无线的键盘"])
async def test_a_product_is_found_in_either_language(shop, query):
    first = (await shop("find_products", query=query)).value["products"][0]
    assert (first["product_id"], first["price"]) == ("A001", "199.00")


async def test_an_order_is_what_its_card_showed_and_takes_stock(shop):
    facts = (await shop("quote_order", product_id="A002", quantity=3)).value
    assert facts == {"items": "3 × 无线鼠标", "amount": "269.70", "currency": "CNY"}
    order = (await shop("create_order", product_id="A002", quantity=3)).value
    assert order.items() >= facts.items()
    assert await stock(shop, "A002") == 117
    assert (await shop("quote_order", product_id="A002", quantity=3)).value == facts
    assert (await shop("list_orders")).value["orders"][0]["order_id"] == order["order_id"]


async def test_a_rush_on_the_last_units_never_oversells(shop):
    outcomes = await asyncio.gather(*(shop("create_order", product_id="B001", quantity=1) for _ in range(12)))
    assert sorted(outcome.state for outcome in outcomes) == ["done"] * 5 + ["failed"] * 7
    assert await stock(shop, "B001") == 0


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("create_order", {"product_id": "A001", "quantity": 2}),
        ("urge_order", {"order_id": "SO1001"}),
        ("cancel_order", {"order_id": "SO1001"}),
        ("create_ticket", {"subject": "Arrived broken"}),
    ],
)
async def test_a_write_tried_twice_with_one_key_happens_once(shop, name, arguments):
    ctx = context()
    first, second = await asyncio.gather(shop(name, ctx, **arguments), shop(name, ctx, **arguments))
    assert first.state == "done"
    assert second == first
    assert await shop(name, context(), **arguments) != first


async def test_cancelling_a_paid_order_restocks_and_records_a_refund(shop):
    assert (await shop("check_cancel", order_id="SO1001")).value["refund"] == "398.00"
    await shop("cancel_order", order_id="SO1001")
    assert await stock(shop) == 44
    refund = (await shop("get_refund_status", order_id="SO1001")).value
    assert (refund["refund_status"], refund["refund_amount"]) == ("pending", "398.00")


@pytest.mark.parametrize(
    ("names", "arguments", "why"),
    [
        (["quote_order", "create_order"], {"product_id": "A001", "quantity": 43}, "Only 42"),
        (["quote_order", "create_order"], {"product_id": "' OR 1=1 --", "quantity": 1}, "No product"),
        (["check_urge", "urge_order"], {"order_id": "SO1004"}, "delivered"),
        (["check_cancel", "cancel_order"], {"order_id": "SO1003"}, "shipped"),
        (["check_ticket", "get_order"], {"order_id": "SO9"}, "No order"),
    ],
)
async def test_the_lookup_refuses_what_the_write_would(shop, names, arguments, why):
    for name in names:
        outcome = await shop(name, **arguments)
        assert outcome.state == "failed"
        assert why in outcome.text


async def test_an_order_shows_its_tickets_but_not_the_phone(shop):
    ticket = (await shop("urge_order", order_id="so1001", reason="急用")).value
    order = (await shop("get_order", order_id="SO1001")).value
    assert [row["ticket_id"] for row in order["tickets"]] == [ticket["ticket_id"]]
    assert order["phone"] == "***"


async def test_orders_are_filtered_and_tracked(shop):
    listed = (await shop("list_orders", customer="张", status="delivered")).value
    assert [order["order_id"] for order in listed["orders"]] == ["SO1004"]
    assert (await shop("list_orders", until="2000-01-01")).value["matches"] == 0
    assert (await shop("track_shipment", order_id="SO1003")).value["carrier"] == "顺丰速运"
    assert (await shop("track_shipment", order_id="SO1001")).value["shipped"] is False


@pytest.mark.parametrize(
    ("destination", "fee"),
    [
        ("beijing", "17.00"),
        ("上海市北京东路", "10.00"),
        ("上海浦东", "10.00"),
        ("Beijing Road, Chengdu", "20.00"),
        ("广东省广州市北京路", "20.00"),
    ],
)
async def test_shipping_is_charged_by_region_and_weight(shop, destination, fee):
    outcome = await shop("get_shipping_fee", destination=destination, product_id="A001", quantity=3)
    assert outcome.value["fee"] == fee


async def test_a_backup_is_a_working_shop(shop, database, tmp_path):
    await shop("create_order", product_id="A001", quantity=2)
    backup(database, tmp_path / "copy.db")
    add_samples(tmp_path / "copy.db")
    copy = Registry(shop_tools(tmp_path / "copy.db"))
    assert (await call(copy["get_inventory"], product_id="A001")).value["in_stock"] == 40
