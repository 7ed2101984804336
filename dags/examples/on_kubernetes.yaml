# A mirror whose job has a cluster of its own on Kubernetes. Only the connection says so.
name: on_kubernetes
flink_conn_id: flink_on_kubernetes
source_conn_id: mysql_shop
target_conn_id: mysql_warehouse
tables:
  - name: orders
    target: orders_by_kubernetes
