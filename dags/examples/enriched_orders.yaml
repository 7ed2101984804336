name: enriched_orders
kind: sql
flink_conn_id: flink
script: sql/enriched_orders.sql
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
checks:
  - name: enriched_orders
    key: id
    source_query: >
      SELECT o.id, o.price, p.name AS product, s.destination
      FROM orders o LEFT JOIN products p ON p.id = o.product_id LEFT JOIN shipments s ON s.order_id = o.id
    target_query: SELECT id, price, product, destination FROM enriched_orders
    sweep_table: enriched_orders
