# Deploy to_kafka.yaml first: its one capture feeds this job, and any others.
name: from_kafka
kind: sql
flink_conn_id: flink
script: sql/from_kafka.sql
variables: {PREFIX: shop}
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
checks:
  - name: enriched_orders
    key: id
    source_query: SELECT o.id, o.price, p.name AS product FROM orders o JOIN products p ON p.id = o.product_id
    target_query: SELECT id, price, product FROM enriched_orders
