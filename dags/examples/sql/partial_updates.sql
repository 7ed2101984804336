-- Two streams each fill their own columns of one Paimon row, with no join and no state.
CREATE CATALOG lake WITH ('type' = 'paimon', 'airflow.conn-id' = 'lake');

-- Paimon ignores an update to NULL here, and removes the whole row when either stream deletes its part.
CREATE TABLE lake.`default`.order_facts (id INT, price DECIMAL(10, 2), destination STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('bucket' = '1', 'merge-engine' = 'partial-update', 'partial-update.remove-record-on-delete' = 'true');

CREATE TABLE orders (id INT, price DECIMAL(10, 2), PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'orders');

CREATE TABLE shipments (id INT, order_id INT, destination STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'shipments');

SET 'table.exec.sink.upsert-materialize' = 'NONE';

-- One INSERT, since two writers of one bucket would fail each other.
INSERT INTO lake.`default`.order_facts
SELECT id, price, CAST(NULL AS STRING) FROM orders
UNION ALL
SELECT order_id, CAST(NULL AS DECIMAL(10, 2)), destination FROM shipments;
