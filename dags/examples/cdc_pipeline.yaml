name: cdc_pipeline
kind: cdc-yaml
flink_conn_id: flink
definition: cdc/products.yaml
