CREATE TABLE orders (id INT, product_id INT, price DECIMAL(10, 2), PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'orders');

CREATE TABLE sales (product_id INT, orders BIGINT, revenue DECIMAL(20, 2), PRIMARY KEY (product_id) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'sales');

CREATE VIEW paid AS SELECT * FROM orders WHERE price >= ${LOWEST_PRICE};

INSERT INTO sales SELECT product_id, COUNT(*), SUM(price) FROM paid GROUP BY product_id;
