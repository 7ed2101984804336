name: shards
flink_conn_id: flink
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
tables:
  - {match: 'visits_\d+', target: visits}
