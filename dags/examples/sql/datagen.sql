-- Needs no database. The printed rows are in the TaskManager's output.
CREATE TABLE readings (sensor INT, celsius DOUBLE) WITH ('connector' = 'datagen', 'rows-per-second' = '${RATE}');
CREATE TABLE printed WITH ('connector' = 'print', 'print-identifier' = 'reading') LIKE readings (EXCLUDING ALL);
CREATE TABLE discarded WITH ('connector' = 'blackhole') LIKE readings (EXCLUDING ALL);

INSERT INTO printed SELECT * FROM readings WHERE sensor > 0;
INSERT INTO discarded SELECT * FROM readings;
