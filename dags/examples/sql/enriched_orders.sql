CREATE TABLE orders (id INT, product_id INT, price DECIMAL(10, 2), PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'orders');

CREATE TABLE products (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'products');

CREATE TABLE shipments (id INT, order_id INT, destination STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'shipments');

CREATE TABLE enriched_orders (id INT, price DECIMAL(10, 2), product STRING, destination STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'enriched_orders');

INSERT INTO enriched_orders
SELECT o.id, o.price, p.name, s.destination
FROM orders o
LEFT JOIN products p ON p.id = o.product_id
LEFT JOIN shipments s ON s.order_id = o.id;
