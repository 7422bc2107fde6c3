CREATE TABLE stock (
    warehouse VARCHAR(20),
    product_id VARCHAR(20),
    on_hand INTEGER NOT NULL,
    on_order INTEGER NOT NULL,
    minimum INTEGER NOT NULL,
    PRIMARY KEY (warehouse, product_id)
);
CREATE TABLE purchases (
    purchase_id VARCHAR(100) PRIMARY KEY,
    warehouse VARCHAR(20) NOT NULL,
    product_id VARCHAR(20) NOT NULL,
    units INTEGER NOT NULL,
    approved_by VARCHAR(200) NOT NULL
);

INSERT INTO stock VALUES
    ('east', 'A001', 3, 0, 10), ('east', 'A002', 50, 0, 10), ('east', 'B001', 0, 5, 20), ('north', 'A001', 1, 0, 5);
