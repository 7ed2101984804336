name: datagen
kind: sql
flink_conn_id: flink
script: sql/datagen.sql
variables: {RATE: 5}
