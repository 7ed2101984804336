name: from_oracle
flink_conn_id: flink
source_conn_id: oracle_shop
target_conn_id: mysql_warehouse
tables: [ORDERS, PRODUCTS]
