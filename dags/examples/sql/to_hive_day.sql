CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '${HIVE_CONF}');

CREATE TABLE inbox (id INT, page STRING, seen_on STRING)
WITH ('connector' = 'filesystem', 'path' = '${FOLDER}/inbox', 'format' = 'csv');

INSERT OVERWRITE hive.`default`.visits PARTITION (seen_on = '${DAY}') SELECT id, page FROM inbox WHERE seen_on = '${DAY}';
