import pytest
from click.testing import CliRunner

from bot.cli.shop import shop as command
from tools.shop import ImportFailed, import_csv

PRODUCTS = "product_id,name,price,stock\nA001,无线键盘,1299.50,1200\n"
ORDERS = "order_id,product_id,quantity,status,date\n"


@pytest.fixture
def load(database, tmp_path):
    def load(*contents):
        files = [tmp_path / f"{index}.csv" for index in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_csv(database, files)

    return load


@pytest.mark.parametrize(
    "content",
    [
        PRODUCTS.replace("\n", "\r\n").encode("utf-8-sig"),
        PRODUCTS.encode("gbk"),
        PRODUCTS.replace(",", "\t").encode("utf-16"),
        "商品清单,,,\n\n商品编号,商品名称,单价（元）,库存\nA001,无线键盘,１２９９.５,1200件\n,,,\n合计,,,1200".encode(
            "gbk"
        ),
        "sep=;\nSKU;Name;Price;Stock\nA001;无线键盘;1.299,50;1.200\n",
        'Stock, Price, Product Name, ID, Colour\n"1,200", "¥1,299.50", 无线键盘 , A001, red\n',
    ],
)
async def test_a_product_reads_the_same_however_it_was_saved(load, shop, content):
    load(content)
    assert (await shop("find_products")).value["products"] == [
        {"product_id": "A001", "name": "无线键盘", "price": "1299.50", "currency": "CNY", "in_stock": 1200}
    ]


@pytest.mark.parametrize(
    ("day", "other"),
    [
        ("2027/1/5 14:30", ""),
        ("2027年1月5日", ""),
        ("20270105", ""),
        ('"Jan 5, 2027"', ""),
        ("05.01.2027", ""),
        ("5/1/2027", "25/1/2027"),
        ("1/5/2027", "1/25/2027"),
    ],
)
async def test_dates_are_read_in_their_usual_spellings(load, shop, day, other):
    load(f"{ORDERS}X1,A001,1,已付款,{day}\nX2,A001,1,paid,{other}\n", PRODUCTS)
    assert (await shop("get_order", order_id="X1")).value["placed_on"] == "2027-01-05"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            ORDERS + "X1,A001,1,paid,01/02/2027",
            "line 2: date '01/02/2027' could start with the day or the month",
        ),
        (ORDERS + "X1,A001,1,paid,2027-02-30", "line 2: .*calendar"),
        (ORDERS + "X1,A001,1,lost,", "line 2: status 'lost' is not one of pending"),
        (ORDERS + "X1,A001,0,paid,", "line 2: the quantity"),
        (ORDERS + "X1,A001,1,paid,\nX2,Z9,1,paid,", "line 3: no product has the id Z9"),
        (ORDERS + "X1,A001,1,paid,\nX1,A001,1,shipped,", "line 3: status differs from line 2"),
        (ORDERS + "1.23457E+17,A001,1,paid,", "line 2: .*lost digits"),
        ("id;name;price;stock\nB;b;5;1.000", "line 2: .*thousands or a fraction"),
        ("id,name,price,stock\nB,b,1,299,5", "line 2: there are more cells"),
        ('id,name,price,stock\nB,"b,1,5\nC,c,1,5', "line 2: the quotes"),
        (
            'id,name,price,stock\nB,"b\nb",-1,5\nC,c,0.999,\n',
            "(?s)line 2: price.*line 4: price.*line 4: stock",
        ),
        ("id,name,price,stock\nB,b,1.2万,5", "line 2: price '1.2万' is marked 万"),
        ("id,name,price,stock,currency\nB,b,€5,5,CNY", "line 2: .*more than one currency"),
        ("id,name,price,stock,weight\nB,b,5,5,300", "line 2: .*needs a unit"),
        ("id,name,price,stock\nB,b,1,5\nb,c,1,5", "line 3: b is already on line 2"),
        ("id,name,price,单价,stock\nB,b,1,2,5", "line 1: price and 单价 both mean price"),
        ("id,name,price\nB,b,1", "line 1: .*add the column stock"),
        ("id,name,price,stock\n", "no rows"),
        ("order_id,sku,qty,status,price\nX1,A001,1,paid,", "line 2: the price is empty"),
        ("", "no header"),
        (bytes(range(256)), "CSV"),
        ("id,name,price,stock\nB,Cafés Müller,1,5\nC,Größe,1,5".encode("cp1252"), "CSV UTF-8"),
    ],
)
async def test_a_doubtful_file_is_refused_by_line_and_nothing_is_imported(load, shop, content, message):
    with pytest.raises(ImportFailed, match=message):
        load(PRODUCTS, content)
    assert (await shop("find_products")).value["matches"] == 0


async def test_a_second_import_updates_orders_without_repricing_them(load, shop):
    load(PRODUCTS, "订单号,商品编号,数量,状态,金额,客户\nX1,A001,2,已付款,100,张伟\nX1,A001,1,已付款,0.10,\n")
    [report] = load("order_id,sku,qty,status,carrier\nX1,A001,2,shipped,SF\nX1,A001,1,shipped,SF\n")
    order = (await shop("get_order", order_id="X1")).value
    assert (report.added, report.updated) == (0, 1)
    assert (order["status"], order["amount"], order["customer"]) == ("shipped", "100.10", "张伟")


async def test_an_import_cannot_undo_what_was_approved_in_slack(load, shop):
    load(PRODUCTS, ORDERS + "X1,A001,1,paid,")
    await shop("cancel_order", order_id="X1")
    placed = (await shop("create_order", product_id="A001", quantity=3)).value["order_id"]
    with pytest.raises(ImportFailed, match=r"(?s)cancelled in Slack.*placed in Slack"):
        load(f"{ORDERS}X1,A001,1,paid,\n{placed},A001,9,paid,")


async def test_shipping_rates_and_weights_give_a_fee(load, shop):
    load("id,name,price,stock,重量(g)\nA,a,$5,1,700", "地区,首重,续重\n上海,8,2.5")
    assert (await shop("find_products")).value["products"][0]["currency"] == "USD"
    assert (await shop("get_shipping_fee", destination="上海", product_id="A", quantity=3)).value[
        "fee"
    ] == "13.00"


@pytest.mark.parametrize(
    ("destination", "region"),
    [("Nigeria", "Nigeria"), ("Indiana", "anywhere"), ("India Mumbai", "India"), ("上海崇明区", "上海崇明")],
)
async def test_a_rate_is_not_taken_from_a_place_whose_name_starts_alike(load, shop, destination, region):
    load("region,fee\nNiger,1\nNigeria,2\nIndia,3\n上海崇明,4\n上海,5\n*,6")
    assert (await shop("get_shipping_fee", destination=destination)).value["region"].split()[0] == region


@pytest.mark.parametrize(
    ("refunded", "shown", "recorded"),
    [("30", "70.00", ("pending", "70.00")), ("100", "0.00", ("refunded", "100.00"))],
)
async def test_cancelling_pays_back_what_has_not_been_refunded(load, shop, refunded, shown, recorded):
    load(PRODUCTS, f"订单号,货号,数量,状态,金额,退款状态,退款金额\nX1,A001,1,已付款,100,已退款,{refunded}")
    assert (await shop("check_cancel", order_id="X1")).value["refund"] == shown
    await shop("cancel_order", order_id="X1")
    refund = (await shop("get_refund_status", order_id="X1")).value
    assert (refund["refund_status"], refund["refund_amount"]) == recorded


def test_the_command_reports_what_it_did_or_why_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.csv").write_text("id,name,price,stock,colour\nA,a,1,1,red")
    done = CliRunner().invoke(command, ["import", "list.csv"])
    assert done.output == "list.csv: products, 1 added, 0 updated.\n  Columns not imported: colour\n"
    assert (tmp_path / "shop.db").exists()
    refused = CliRunner().invoke(command, ["import", "gone.csv"])
    assert refused.exit_code == 1
    assert "gone.csv: No such file" in refused.output
