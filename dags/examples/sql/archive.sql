CREATE TABLE inbox (id INT, page STRING, seen_on STRING)
WITH ('connector' = 'filesystem', 'path' = '${FOLDER}/inbox', 'format' = 'csv', 'source.monitor-interval' = '1s');

-- With compaction, each checkpoint closes the open files, so a stopped stream holds no row back.
CREATE TABLE archive (id INT, page STRING, seen_on STRING) PARTITIONED BY (seen_on)
WITH ('connector' = 'filesystem', 'path' = '${FOLDER}/archive', 'format' = 'json', 'auto-compaction' = 'true');

INSERT INTO archive SELECT * FROM inbox;
