name: sales
kind: sql
flink_conn_id: flink
script: sql/sales.sql
variables: {LOWEST_PRICE: 0}
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
checks:
  - name: sales
    key: product_id
    source_query: SELECT product_id, COUNT(*) AS orders, SUM(price) AS revenue FROM orders GROUP BY product_id
    target_query: SELECT product_id, orders, revenue FROM sales
    sweep_table: sales
