# flinkcdc backfill to_paimon.yaml --table stock --where "region = 'eu'" overwrites that partition.
name: to_paimon
flink_conn_id: flink
source_conn_id: mysql_shop
target_conn_id: lake
tables:
  - {name: stock, partition_by: region, buckets: 2}
