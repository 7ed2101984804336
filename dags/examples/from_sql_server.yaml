name: from_sql_server
flink_conn_id: flink
source_conn_id: mssql_shop
target_conn_id: mysql_warehouse
tables: [orders, products]
