name: from_postgres
flink_conn_id: flink
source_conn_id: postgres_shop
target_conn_id: mysql_warehouse
tables: [orders, products]
