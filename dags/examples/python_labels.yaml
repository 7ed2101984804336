name: python_labels
kind: sql
flink_conn_id: flink
script: sql/python_labels.sql
python_files: python/labels.py
