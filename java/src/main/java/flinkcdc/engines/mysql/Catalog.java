package flinkcdc.engines.mysql;

import flinkcdc.plan.Endpoint;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Change;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Asks the source what its log does not say. For the log's thread, which seldom needs to. */
final class Catalog {
    private static final long POLL_MILLIS = 10;

    private final Endpoint source;
    private final Connections connections;
    private Connection connection;
    private Boolean isMariaDb;

    Catalog(Endpoint source, Connections connections) {
        this.source = source;
        this.connections = connections;
    }

    List<List<String>> rows(String query) throws SQLException {
        return Connections.rows(connection(), query);
    }

    /** The log sends a transaction before a query can see it. */
    void awaitLogged() throws SQLException {
        CommitBarrier logged = new CommitBarrier(connection());
        try {
            while (!logged.hasPassed()) {
                Thread.sleep(POLL_MILLIS);
            }
        } catch (InterruptedException cancelled) {
            Thread.currentThread().interrupt();
            throw new SQLException(cancelled);
        }
    }

    /** The rows as they are now, which is after all that has been read from the log. */
    List<Change> current(TablePlan table, List<List<String>> keys) throws Exception {
        awaitLogged();
        return new MySqlReader().readKeys(connection(), table, keys);
    }

    /** Only those that the user may see. */
    boolean hasTriggers(Collection<String> databases) throws SQLException {
        return !rows("SELECT 1 FROM information_schema.triggers WHERE trigger_schema IN "
                        + MySqlSql.listed(databases.stream())
                        + " LIMIT 1")
                .isEmpty();
    }

    boolean isMariaDb() throws SQLException {
        if (isMariaDb == null) {
            isMariaDb = MySqlSql.isMariaDb(connection());
        }
        return isMariaDb;
    }

    /** Whether the log says which character set each column has. */
    boolean logsCharsets() throws SQLException {
        return !isMariaDb() && connection().getMetaData().getDatabaseMajorVersion() >= 8;
    }

    private Connection connection() throws SQLException {
        if (connection == null || !connection.isValid(10)) {
            connection = connections.open(source);
        }
        return connection;
    }

    /** As they are now, by the plan's names. A table that is not there is left out. */
    Map<String, Layout> layouts(Collection<TablePlan> tables) throws SQLException {
        Map<String, Layout> layouts = new HashMap<>();
        if (tables.isEmpty()) {
            return layouts;
        }
        String query =
                "SELECT c.table_name, SUBSTRING_INDEX(t.table_collation, '_', 1), column_name, column_type, character_set_name, c.table_schema"
                        + " FROM information_schema.columns c JOIN information_schema.tables t USING (table_schema, table_name)"
                        + " WHERE c.table_schema IN "
                        + MySqlSql.listed(tables.stream().map(table -> table.home))
                        + " AND c.table_name IN "
                        + MySqlSql.listed(tables.stream().map(table -> table.bareName))
                        + " ORDER BY ordinal_position";
        Map<List<String>, String> names = new HashMap<>();
        tables.forEach(table -> names.put(Arrays.asList(table.home, table.bareName), table.name));
        for (List<String> row : rows(query)) {
            String name = names.get(Arrays.asList(row.get(5), row.get(0)));
            if (name == null) {
                continue;
            }
            Layout layout = layouts.computeIfAbsent(name, first -> new Layout());
            Layout.Column column = new Layout.Column();
            String type = row.get(3);
            layout.charset = row.get(1);
            column.name = row.get(2);
            column.charset = row.get(4);
            column.labels =
                    type.startsWith("enum(") || type.startsWith("set(") ? Labels.parse(type) : null;
            column.unsigned = column.labels == null && type.contains("unsigned");
            layout.columns.add(column);
        }
        String end = CommitBarrier.endOfLog(connection()).toString();
        layouts.values().forEach(layout -> layout.asOf = end);
        return layouts;
    }

    /** Null if the table is not there. */
    Layout layout(TablePlan table) throws SQLException {
        return layouts(Collections.singleton(table)).get(table.name);
    }
}
