# Files in, files out. `flinkcdc backfill archive.yaml --var DAY=2026-01-01` overwrites that day.
name: archive
kind: sql
flink_conn_id: flink
script: sql/archive.sql
backfill_script: sql/archive_day.sql
variables: {FOLDER: /data}
