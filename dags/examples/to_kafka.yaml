name: to_kafka
flink_conn_id: flink
source_conn_id: mysql_shop
target_conn_id: kafka
tables:
  - {name: products, buckets: 2}
  - {name: orders, format: debezium-json}
