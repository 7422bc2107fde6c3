CREATE TABLE sales (sold_on DATE NOT NULL, region VARCHAR(20) NOT NULL, amount DECIMAL(10, 2) NOT NULL);

INSERT INTO sales VALUES
    ('2026-11-30', 'North', 5000),
    ('2026-12-01', 'East', 1200.50),
    ('2026-12-15', 'North', 800),
    ('2026-12-31', 'East', 300);
