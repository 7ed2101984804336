name: shop
flink_conn_id: flink_realtime
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
tables:
  - items
