"""The three kinds of CSV file: their columns, and the headers that people give them."""

import re
from dataclasses import dataclass
from typing import Literal

from tools.shop.cells import halfwidth

STATUSES = {
    "pending": "unpaid new 待付款 待支付 未付款 未支付",
    "paid": "processing 已付款 已支付 待发货",
    "shipped": "已发货 运输中 待收货",
    "delivered": "completed 已签收 已送达 已收货 已完成",
    "cancelled": "canceled 已取消 已关闭",
}
REFUND_STATUSES = {
    "pending": "processing 退款中 待退款",
    "refunded": "已退款 退款成功",
    "rejected": "已拒绝 退款失败",
}

CellType = Literal["text", "code", "count", "money", "weight", "date", "currency", "status", "refund_status"]


@dataclass(frozen=True)
class Column:
    name: str
    type: CellType
    other_names: str
    """Separated by spaces, each as `plain` spells it."""
    required: bool = False


def plain(header: str) -> str:
    """Without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", halfwidth(header[:100]).casefold())


CURRENCY = Column("currency", "currency", "币种 货币")

LAYOUTS = {
    "products": (
        Column(
            "product_id",
            "code",
            "id sku code productcode itemid 编号 商品编号 商品id 商品编码 产品编号 货号",
            True,
        ),
        Column("name", "text", "productname product title 名称 商品名称 产品名称 商品 品名", True),
        Column("price", "money", "unitprice 价格 单价 售价", True),
        Column("stock", "count", "inventory instock quantity qty 库存 库存数量 库存量 数量", True),
        Column("english_name", "text", "nameen 英文名 英文名称"),
        Column("weight_kg", "weight", "weight 重量"),
        CURRENCY,
    ),
    "orders": (
        Column("order_id", "code", "id order orderno ordernumber 订单号 订单编号 订单id", True),
        Column("product_id", "code", "sku productcode itemid 商品编号 商品id 商品编码 产品编号 货号", True),
        Column("quantity", "count", "qty 数量 购买数量 商品数量", True),
        Column("status", "status", "orderstatus 状态 订单状态", True),
        Column("unit_price", "money", "price 单价 价格"),
        Column("amount", "money", "total subtotal linetotal 金额 小计 总价"),
        Column("order_total", "money", "orderamount totalamount 订单金额 订单总额 总金额 实付金额"),
        Column("customer", "text", "customername buyer 客户 客户名称 客户姓名 买家 收货人"),
        Column("phone", "code", "customerphone mobile tel 电话 手机 手机号 联系电话 客户电话"),
        Column("address", "text", "shippingaddress 地址 收货地址"),
        Column("note", "text", "notes 备注"),
        Column(
            "placed_on", "date", "date orderdate createdat placedat 日期 下单日期 下单时间 订单日期 创建时间"
        ),
        Column("carrier", "text", "courier 快递公司 物流公司 承运商"),
        Column("tracking_number", "code", "tracking trackingno 快递单号 物流单号 运单号"),
        Column("shipped_on", "date", "shipdate shippedat 发货日期 发货时间"),
        Column("delivered_on", "date", "deliverydate deliveredat 签收日期 签收时间"),
        Column("refund_status", "refund_status", "退款状态"),
        Column("refund_amount", "money", "退款金额"),
        CURRENCY,
    ),
    "shipping_rates": (
        Column("region", "text", "destination 地区 目的地 省份", True),
        Column("first_kg", "money", "fee 首重 首重运费 运费", True),
        Column("extra_kg", "money", "续重 续重运费"),
        Column("english_name", "text", "英文名 英文名称"),
        CURRENCY,
    ),
}
