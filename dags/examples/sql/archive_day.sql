CREATE TABLE inbox (id INT, page STRING, seen_on STRING)
WITH ('connector' = 'filesystem', 'path' = '${FOLDER}/inbox', 'format' = 'csv');

CREATE TABLE archive (id INT, page STRING, seen_on STRING) PARTITIONED BY (seen_on)
WITH ('connector' = 'filesystem', 'path' = '${FOLDER}/archive', 'format' = 'json');

INSERT OVERWRITE archive PARTITION (seen_on = '${DAY}') SELECT id, page FROM inbox WHERE seen_on = '${DAY}';
