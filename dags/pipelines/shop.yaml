name: shop
flink_conn_id: flink_realtime
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
tables:
  - customers
  - orders
  - {name: products, target: dim_products, exclude_columns: [cost]}
