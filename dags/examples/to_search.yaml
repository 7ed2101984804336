# The same for Elasticsearch 7, with a connection of that type.
name: to_search
flink_conn_id: flink
source_conn_id: mysql_shop
target_conn_id: search
tables: [products, stock]
