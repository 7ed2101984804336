name: to_hive
kind: sql
flink_conn_id: flink
script: sql/to_hive.sql
backfill_script: sql/to_hive_day.sql
variables: {FOLDER: /data, HIVE_CONF: /etc/hive/conf}
