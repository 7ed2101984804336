package flinkcdc;

import flinkcdc.postgres.PostgresModule;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.StatementSet;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;

/** A user's Flink SQL, as `runtimes/jars/jar_session.py` sends it. It holds credentials. */
public final class Script {
    static final int VERSION = 4;

    int version;
    Map<String, String> config = Collections.emptyMap();
    boolean readsPostgres;
    List<Step> setup = Collections.emptyList();

    /** Submitted together, unless there is a `statement`. */
    List<String> inserts = Collections.emptyList();

    String statement;

    /** A statement, or else settings: only Flink's SQL client and gateway know SET and RESET. */
    static final class Step {
        String sql;
        Map<String, String> set = Collections.emptyMap();
        List<String> reset = Collections.emptyList();
    }

    /** Of a statement that starts no job. */
    public List<List<Object>> rows() {
        List<List<Object>> rows = new ArrayList<>();
        setUp().executeSql(statement).collect().forEachRemaining(row -> rows.add(cells(row)));
        return rows;
    }

    void submit() {
        TableEnvironment tables = setUp();
        if (statement == null) {
            StatementSet job = tables.createStatementSet();
            inserts.forEach(job::addInsertSql);
            job.execute();
        } else if (!tables.executeSql(statement).getJobClient().isPresent()) {
            // A connector has carried a DELETE out by itself. The caller still waits for a job.
            tables.executeSql(
                    "CREATE TEMPORARY TABLE `flinkcdc done` (n INT) WITH ('connector' = 'blackhole')");
            tables.executeSql("INSERT INTO `flinkcdc done` VALUES (0)");
        }
    }

    private TableEnvironment setUp() {
        TableEnvironment tables = TableEnvironment.create(Configuration.fromMap(config));
        if (readsPostgres) {
            tables.loadModule("flinkcdc", new PostgresModule());
        }
        for (Step step : setup) {
            step.set.forEach(tables.getConfig()::set);
            step.reset.forEach(tables.getConfig().getConfiguration()::removeKey);
            if (step.sql != null) {
                tables.executeSql(step.sql);
            }
        }
        return tables;
    }

    private static List<Object> cells(Row row) {
        List<Object> cells = new ArrayList<>();
        for (int at = 0; at < row.getArity(); at++) {
            Object cell = row.getField(at);
            boolean isPlain = cell == null || cell instanceof Number || cell instanceof Boolean;
            cells.add(isPlain ? cell : cell.toString());
        }
        return cells;
    }
}
