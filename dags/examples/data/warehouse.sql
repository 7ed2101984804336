-- The MySQL tables that the SQL and jar examples write to. A mirror creates its own.
CREATE TABLE enriched_orders (id INT PRIMARY KEY, price DECIMAL(10, 2), product VARCHAR(40), destination VARCHAR(40));
CREATE TABLE sales (product_id INT PRIMARY KEY, orders BIGINT, revenue DECIMAL(20, 2));
CREATE TABLE labels (id INT PRIMARY KEY, label VARCHAR(60));
CREATE TABLE ticks (run VARCHAR(32), n BIGINT, greeting VARCHAR(40), PRIMARY KEY (run, n));
