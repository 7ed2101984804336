-- The TaskManagers need a Python that has apache-flink. Give it as FLINKCDC_VAR_PYTHON.
SET 'python.executable' = '${PYTHON}';
CREATE TEMPORARY FUNCTION shout AS 'labels.shout' LANGUAGE PYTHON;

CREATE TABLE products (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'mysql-cdc', 'airflow.conn-id' = 'mysql_shop', 'table-name' = 'products');

CREATE TABLE labels (id INT, label STRING, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'airflow.conn-id' = 'mysql_warehouse', 'table-name' = 'labels');

INSERT INTO labels SELECT id, shout(name) FROM products;
