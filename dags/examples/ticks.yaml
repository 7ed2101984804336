name: ticks
kind: jar
flink_conn_id: flink
jar: java/ticks.jar
entry_class: Ticks
args:
  - jdbc:mysql://${conn.mysql_warehouse.host}:${conn.mysql_warehouse.port}/${conn.mysql_warehouse.database}
  - ${conn.mysql_warehouse.user}
  - ${conn.mysql_warehouse.password}
