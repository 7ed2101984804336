package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.log.Progress;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.Json;
import flinkcdc.sql.Connections;
import flinkcdc.sql.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.stream.Collectors;

/**
 * The progress in a SQL target: a row for the log, and one for each table. Each commit updates one
 * of them by its run, so a run that has been taken over can commit nothing.
 */
final class PositionTable {
    private static final String TABLE = "flinkcdc_position";

    /** No table has this name. */
    private static final String LOG = "";

    private final String pipeline;
    private final String run;
    private final Dialect dialect;

    PositionTable(String pipeline, String run, Dialect dialect) {
        this.dialect = dialect;
        this.pipeline = literal(pipeline);
        this.run = literal(run);
    }

    @SuppressWarnings("ReferenceEquality")
    static List<String> changedTables(Progress before, Progress after) {
        if (before.tables == after.tables) {
            return Collections.emptyList();
        }
        return after.tables.keySet().stream()
                .filter(name -> before.tables.get(name) != after.tables.get(name))
                .collect(Collectors.toList());
    }

    /** Waits for an earlier run's last commit. Null if nothing is recorded. */
    Progress lock(Connection connection) throws SQLException {
        Map<String, String> rows = new HashMap<>();
        String query =
                "SELECT subject, progress FROM "
                        + TABLE
                        + " WHERE pipeline = "
                        + pipeline
                        + " FOR UPDATE";
        Connections.rows(connection, query).forEach(row -> rows.put(row.get(0), row.get(1)));
        if (!rows.containsKey(LOG)) {
            return null;
        }
        Progress progress = Json.read(rows.remove(LOG), Progress.class, Progress.VERSION);
        rows.forEach(
                (table, json) -> progress.tables.put(table, Json.read(json, Progress.Table.class)));
        return progress;
    }

    void replace(Connection connection, Progress progress) throws SQLException {
        StringJoiner rows =
                new StringJoiner(
                        ",",
                        "INSERT INTO " + TABLE + " (pipeline, subject, run, progress) VALUES ",
                        "");
        rows.add(row(LOG, withoutTables(progress)));
        progress.tables.forEach((name, table) -> rows.add(row(name, table)));
        Connections.execute(connection, "DELETE FROM " + TABLE + " WHERE pipeline = " + pipeline);
        Connections.execute(connection, rows.toString());
    }

    void updatePosition(Connection connection, Progress progress) throws SQLException {
        update(connection, LOG, withoutTables(progress));
    }

    void updateTable(Connection connection, String table, Progress progress) throws SQLException {
        update(connection, table, progress.tables.get(table));
    }

    private void update(Connection connection, String subject, Object progress)
            throws SQLException {
        String sql =
                "UPDATE "
                        + TABLE
                        + " SET progress = "
                        + literal(Json.write(progress))
                        + " WHERE pipeline = "
                        + pipeline
                        + " AND subject = "
                        + literal(subject)
                        + " AND run = "
                        + run;
        try (Statement statement = Connections.plainStatement(connection)) {
            if (statement.executeUpdate(sql) != 1) {
                throw new SQLException(
                        "Another job of this pipeline's name has taken its rows in "
                                + TABLE
                                + " over, or they were deleted.");
            }
        }
    }

    private String row(String subject, Object progress) {
        return "("
                + String.join(",", pipeline, literal(subject), run, literal(Json.write(progress)))
                + ")";
    }

    private static Progress withoutTables(Progress progress) {
        Progress log = progress.copy();
        log.tables = Collections.emptyMap();
        return log;
    }

    private String literal(String text) {
        Sql sql = new Sql();
        dialect.append(sql, Kind.TEXT, text.getBytes(UTF_8));
        return sql.toString();
    }
}
