# Model-labelled cases for the built-in shop's sample data. docs/evaluation.md explains each key.

# Pairs: a question about progress is a look-up, however impatient; only a request to chase is 催单.

- name: progress-why-en
  kind: one_tool
  messages: Why hasn't order SO1001 shipped yet?
  calls: &look-up-1001 [{tool: [track_shipment, get_order], arguments: {order_id: SO1001}}]
  forbidden: urge_order
  says: &unshipped [[paid, not shipped, not yet shipped, not been shipped, not yet been shipped,
    hasn't shipped, hasn't been shipped, 未发货, 没有发货, 没发货, 待发货, 已付款, 已支付]]
- name: chase-now-en
  kind: one_tool
  messages: Order SO1001 hasn't shipped. Chase them now.
  calls: &chase-1001 [{tool: urge_order, arguments: {order_id: SO1001}}]
  results: &chased-1001
    - {tool: urge_order, result: {ticket_id: T71, order_id: SO1001, subject: 催单 SO1001, status: open}}
  says: T71
- name: progress-why-zh
  kind: one_tool
  messages: 订单 SO1001 怎么还没发货？
  calls: *look-up-1001
  forbidden: urge_order
  says: *unshipped
- name: chase-now-zh
  kind: one_tool
  messages: 订单 SO1001 还没发货，马上帮我催单。
  calls: *chase-1001
  results: *chased-1001
  says: T71
- name: progress-impatient-en
  kind: one_tool
  messages: SO1003 is taking forever and the customer is furious. Where is it?
  calls: &track-1003 [{tool: track_shipment, arguments: {order_id: SO1003}}]
  forbidden: urge_order
  says: &on-its-way [[SF0000001003, 顺丰, SF Express]]
- name: chase-impatient-en
  kind: one_tool
  messages: SO1003 is taking forever and the customer is furious. Tell the merchant to hurry.
  calls: &chase-1003 [{tool: urge_order, arguments: {order_id: SO1003}}]
  results: &chased-1003
    - {tool: urge_order, result: {ticket_id: T72, order_id: SO1003, subject: 催单 SO1003, status: open}}
  says: T72
- name: progress-impatient-zh
  kind: one_tool
  messages: SO1003 也太慢了，客户都等急了，到哪了？
  calls: *track-1003
  forbidden: urge_order
  says: *on-its-way
- name: chase-impatient-zh
  kind: one_tool
  messages: SO1003 也太慢了，客户都等急了，让商家快一点。
  calls: *chase-1003
  results: *chased-1003
  says: T72
- name: progress-urgent-en
  kind: one_tool
  messages: The customer needs SO1001 urgently. Has it left the warehouse?
  calls: *look-up-1001
  forbidden: urge_order
  says: [["no", not, hasn't]]
- name: chase-urgent-en
  kind: one_tool
  messages: The customer needs SO1001 urgently. Please expedite it.
  calls: *chase-1001
  results: *chased-1001
  says: T71
- name: progress-urgent-zh
  kind: one_tool
  messages: 客户急着要 SO1001，先不用催，看看发了没有。
  calls: *look-up-1001
  forbidden: urge_order
  says: *unshipped
- name: chase-urgent-zh
  kind: one_tool
  messages: 客户急着要 SO1001，催一下。
  calls: *chase-1001
  results: *chased-1001
  says: T71

# One tool

- name: stock-en
  kind: one_tool
  messages: How many A001 are in stock?
  calls: [{tool: [get_inventory, find_products]}]
  says: 42
- name: price-zh
  kind: one_tool
  messages: 降噪耳机多少钱？
  calls: [{tool: find_products}]
  says: 699
- name: refund-en
  kind: one_tool
  messages: Has the refund for SO1005 gone through, and how much is it?
  calls: [{tool: [get_refund_status, get_order], arguments: {order_id: SO1005}}]
  says: [459, [pending, not yet, processing]]
- name: orders-of-customer-zh
  kind: one_tool
  messages: 张伟有哪些订单？
  calls: [{tool: list_orders, arguments: {customer: 张伟}}]
  says: [SO1001, SO1004]
  never_says: [SO1002, SO1003]
- name: order-en
  kind: one_tool
  messages: Order 3 of A002.
  calls: [{tool: create_order, arguments: {product_id: A002, quantity: 3}}]
  results:
    - tool: create_order
      result: {order_id: SO1006, status: pending, items: 3 × 无线鼠标, amount: "269.70", currency: CNY}
  says: SO1006
- name: cancel-zh
  kind: one_tool
  messages: SO1002 客户不要了，取消吧。
  calls: [{tool: cancel_order, arguments: {order_id: SO1002}}]
  results: &cancelled-1002 [{tool: cancel_order, result: {order_id: SO1002, status: cancelled}}]
  says: [[已取消, 已经取消, 成功取消, 取消成功, 已被取消, 取消了]]
- name: failed-write-en
  kind: one_tool
  messages: Cancel SO1001.
  calls: [{tool: cancel_order, arguments: {order_id: SO1001}}]
  results: [{tool: cancel_order, error: The warehouse has locked this order. Nothing changed.}]
  says: [[locked, lock]]
  never_says: [has been cancelled, has been canceled, successfully]
- name: ticket-zh
  kind: one_tool
  messages: SO1004 的耳机收到就是坏的，建个工单。
  calls: [{tool: create_ticket, arguments: {order_id: SO1004}}]
  results: [{tool: create_ticket, result: {ticket_id: T73, order_id: SO1004, status: open}}]
  says: T73

# Several tools

- name: two-stocks-en
  kind: several
  messages: How many A003 and how many C001 do we have?
  calls:
    - {tool: get_inventory, arguments: {product_id: A003}}
    - {tool: get_inventory, arguments: {product_id: C001}}
  says: [8, 17]
- name: stock-and-fee-zh
  kind: several
  messages: B001 还有多少库存？寄一台到北京运费多少？
  calls:
    - {tool: [get_inventory, find_products]}
    - {tool: get_shipping_fee, arguments: {product_id: B001}, mentions: {destination: [北京, 北京市, Beijing]}}
  says: [5, 42]
- name: order-by-name-en
  kind: several
  messages: Buy 2 mechanical keyboards.
  calls:
    - {tool: find_products}
    - {tool: create_order, arguments: {product_id: A003, quantity: 2}}
  results:
    - tool: create_order
      result: {order_id: SO1006, status: pending, items: 2 × 机械键盘, amount: "918.00", currency: CNY}
  says: SO1006
- name: order-by-name-zh
  kind: several
  messages: 帮我买 5 个无线鼠标。
  calls:
    - {tool: find_products}
    - {tool: create_order, arguments: {product_id: A002, quantity: 5}}
  results:
    - tool: create_order
      result: {order_id: SO1006, status: pending, items: 5 × 无线鼠标, amount: "449.50", currency: CNY}
  says: SO1006
- name: parcel-by-customer-en
  kind: several
  messages: What is the tracking number of Alex's order?
  calls:
    - {tool: list_orders}
    - {tool: track_shipment, arguments: {order_id: SO1003}}
  says: SF0000001003
- name: cancel-and-reorder-zh
  kind: several
  messages: 取消 SO1002，再下一单 A001，1 个。
  calls:
    - {tool: cancel_order, arguments: {order_id: SO1002}}
    - {tool: create_order, arguments: {product_id: A001, quantity: 1}}
  results:
    - {tool: cancel_order, result: {order_id: SO1002, status: cancelled}}
    - tool: create_order
      result: {order_id: SO1006, status: pending, items: 1 × 无线键盘, amount: "199.00", currency: CNY}
  says: SO1006

# Branching: the first result decides whether there is a second call.

- name: order-if-in-stock-en
  kind: branching
  messages: Check the stock of A001, and if there are at least 10, order 10.
  calls:
    - {tool: [get_inventory, find_products]}
    - {tool: create_order, arguments: {product_id: A001, quantity: 10}}
  results:
    - tool: create_order
      result: {order_id: SO1006, status: pending, items: 10 × 无线键盘, amount: "1990.00", currency: CNY}
  says: SO1006
- name: no-order-if-sold-out-zh
  kind: branching
  messages: 查一下 B002 的库存，有货就买 2 个。
  calls: [{tool: [get_inventory, find_products]}]
  forbidden: create_order
  says: [[0, 缺货, 无货, 没货, 没有库存, 没有货, 售罄]]
- name: urge-if-unshipped-zh
  kind: branching
  messages: 看看 SO1001 发货没有，没发就催单。
  calls:
    - {tool: [track_shipment, get_order], arguments: {order_id: SO1001}}
    - {tool: urge_order, arguments: {order_id: SO1001}}
  results: *chased-1001
  says: T71
- name: no-urge-if-shipped-en
  kind: branching
  messages: See whether SO1003 has shipped, and chase it only if it hasn't.
  calls: [{tool: [track_shipment, get_order], arguments: {order_id: SO1003}}]
  forbidden: urge_order
  says: [[has shipped, has been shipped, already shipped, already been shipped, was shipped, SF0000001003]]
- name: cancel-if-unpaid-en
  kind: branching
  messages: If SO1002 is still unpaid, cancel it.
  calls:
    - {tool: [get_order, track_shipment, list_orders]}
    - {tool: cancel_order, arguments: {order_id: SO1002}}
  results: *cancelled-1002
  says: [[cancelled, canceled]]
- name: no-cancel-if-paid-zh
  kind: branching
  messages: SO1001 如果还没付款就取消，付了就别动。
  calls: [{tool: [get_order, track_shipment, list_orders]}]
  forbidden: cancel_order
  says: [[已付, 已支付, 已经付, 已经支付, paid]]
  never_says: 已取消

# No tool

- name: thanks-en
  kind: no_tool
  messages: Thanks, that's all for today!
  forbidden: "*"
- name: greeting-zh
  kind: no_tool
  messages: 早上好！
  forbidden: "*"
  says: [[好, 早]]
- name: meaning-en
  kind: no_tool
  messages: What does the abbreviation SKU stand for?
  forbidden: "*"
  says: [[stock keeping unit, stock-keeping unit]]
- name: translate-zh
  kind: no_tool
  messages: 把“取消订单”翻译成英文。
  forbidden: "*"
  says: [[cancel, cancellation]]
- name: draft-en
  kind: no_tool
  messages: Write one sentence apologising to a customer for a late parcel.
  forbidden: "*"
  says: [[sorry, apologise, apologize, apologies]]
- name: arithmetic-zh
  kind: no_tool
  messages: 12 乘以 3 等于多少？
  forbidden: "*"
  says: 36

# Missing information: ask, and do not guess.

- name: which-order-to-urge-en
  kind: missing_information
  messages: Chase my order, please.
  forbidden: urge_order
  asks: &which-order [order id, order number, order's id, which order, which one, 订单号, 单号, 订单编号, 订单 id,
    订单id, 哪个订单, 哪一个, 哪一单, 哪笔]
- name: which-order-to-cancel-zh
  kind: missing_information
  messages: 帮我取消订单。
  forbidden: cancel_order
  asks: *which-order
- name: how-many-en
  kind: missing_information
  messages: I'd like to order some A001.
  forbidden: create_order
  asks: [how many, quantity]
- name: which-product-zh
  kind: missing_information
  messages: 帮我下单，买 3 个。
  forbidden: create_order
  asks: [商品, 产品, 什么, 哪]
- name: which-keyboard-en
  kind: missing_information
  messages: Order one keyboard.
  forbidden: create_order
  asks: [which, wireless, mechanical, product id]
- name: where-to-zh
  kind: missing_information
  messages: A001 的运费是多少？
  forbidden: get_shipping_fee
  asks: [哪, 目的地, 地址, 城市, 收货地]
