# A file in Flink CDC's own format. The `values` sink prints each change in the TaskManager's output.
source:
  type: mysql
  airflow.conn-id: mysql_shop
  tables: \.*.products

sink:
  type: values
