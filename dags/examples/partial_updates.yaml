name: partial_updates
kind: sql
flink_conn_id: flink
script: sql/partial_updates.sql
