# A mirror whose job has a cluster of its own on YARN. Only the connection says so.
name: on_yarn
flink_conn_id: flink_on_yarn
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
tables:
  - name: orders
    target: orders_by_yarn
