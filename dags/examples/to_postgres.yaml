name: to_postgres
flink_conn_id: flink
source_conn_id: mysql_shop
target_conn_id: postgres_warehouse
tables: all
