CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '${HIVE_CONF}');

CREATE TABLE hive.`default`.visits (id INT, page STRING, seen_on STRING) PARTITIONED BY (seen_on)
WITH ('connector' = 'hive', 'sink.partition-commit.policy.kind' = 'metastore');

CREATE TABLE inbox (id INT, page STRING, seen_on STRING)
WITH ('connector' = 'filesystem', 'path' = '${FOLDER}/inbox', 'format' = 'csv', 'source.monitor-interval' = '1s');

INSERT INTO hive.`default`.visits SELECT * FROM inbox;
