"""Made-up products and orders, for the demo and the tests."""

from pathlib import Path

from tools.shop.database import prepare, transaction

SAMPLES = """
INSERT INTO products (id, name, english_name, price, stock, grams) VALUES
    ('A001', '无线键盘', 'Wireless keyboard', 19900, 42, 650),
    ('A002', '无线鼠标', 'Wireless mouse', 8990, 120, 90),
    ('A003', '机械键盘', 'Mechanical keyboard', 45900, 8, 1100),
    ('B001', '27 英寸显示器', '27-inch monitor', 129900, 5, 6200),
    ('B002', 'USB-C 扩展坞', 'USB-C dock', 24900, 0, 180),
    ('C001', '降噪耳机', 'Noise-cancelling headphones', 69900, 17, 320);

INSERT INTO orders (id, status, total, currency, customer, phone, address, placed_on) VALUES
    ('SO1001', 'paid', 39800, 'CNY', '张伟', '13800000001', '上海市示例路1号', date('now', '-5 days')),
    ('SO1002', 'pending', 8990, 'CNY', '李娜', '13800000002', '北京市示例路2号', date('now', '-1 days')),
    ('SO1003', 'shipped', 154800, 'CNY', 'Alex', '13800000003', '上海市示例路3号', date('now', '-4 days')),
    ('SO1004', 'delivered', 69900, 'CNY', '张伟', '13800000001', '上海市示例路1号', date('now', '-12 days')),
    ('SO1005', 'cancelled', 45900, 'CNY', '王芳', '13800000004', '广东省示例路4号', date('now', '-3 days'));

UPDATE orders SET carrier = '顺丰速运', tracking_number = 'SF000000' || substr(id, 3),
    shipped_on = date(placed_on, '+1 days') WHERE status IN ('shipped', 'delivered');
UPDATE orders SET delivered_on = date(placed_on, '+3 days') WHERE status = 'delivered';
UPDATE orders SET refund_status = 'pending', refund_amount = total WHERE status = 'cancelled';

INSERT INTO order_items VALUES
    ('SO1001', 'A001', 2, 39800), ('SO1002', 'A002', 1, 8990), ('SO1003', 'B001', 1, 129900),
    ('SO1003', 'B002', 1, 24900), ('SO1004', 'C001', 1, 69900), ('SO1005', 'A003', 1, 45900);

INSERT INTO shipping_rates (region, english_name, first_kg, extra_kg) VALUES
    ('上海', 'Shanghai', 800, 200), ('北京', 'Beijing', 1200, 500), ('新疆', 'Xinjiang', 2200, 1500),
    ('*', NULL, 1400, 600)
"""


def add_samples(path: Path) -> None:
    """Fill an empty shop. One that already has products is left alone."""
    prepare(path)
    with transaction(path, write=True) as db:
        if not db.execute("SELECT 1 FROM products").fetchone():
            for statement in SAMPLES.split(";"):
                db.execute(statement)
