CREATE TABLE orders (id INT, product_id INT, price DECIMAL(10, 2), PRIMARY KEY (id) NOT ENFORCED) WITH (
  'connector' = 'kafka',
  'airflow.conn-id' = 'kafka',
  'topic' = '${PREFIX}.orders',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'debezium-json'
);

CREATE TABLE products (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED) WITH (
  'connector' = 'upsert-kafka',
  'airflow.conn-id' = 'kafka',
  'topic' = '${PREFIX}.products',
  'key.format' = 'json',
  'value.format' = 'json'
);

CREATE TABLE enriched_orders (id INT, price DECIMAL(10, 2), product STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'enriched_orders');

INSERT INTO enriched_orders SELECT o.id, o.price, p.name FROM orders o JOIN products p ON p.id = o.product_id;
