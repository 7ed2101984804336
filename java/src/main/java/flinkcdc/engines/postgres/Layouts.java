package flinkcdc.engines.postgres;

import flinkcdc.log.Alteration;
import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.log.Reader;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * Watches the mirrored tables' columns and partitions in the catalog, since PostgreSQL's log has no
 * DDL. For the log's thread.
 */
final class Layouts {
    private static final String TABLES =
            ", t AS (SELECT m.name, c.oid, c.relkind, c.relnatts, c.relfilenode FROM m JOIN pg_class c ON c.oid = to_regclass(m.relation)) ";

    private static final String COLUMNS =
            "SELECT t.name, t.oid, t.relfilenode, a.attnum, a.attname, a.attgenerated = '', a.atthasmissing,"
                    + " concat(a.xmin, (SELECT md5(string_agg(enumlabel, ',' ORDER BY enumsortorder)) FROM pg_enum"
                    + " WHERE enumtypid IN (a.atttypid, y.typelem, y.typbasetype))), t.relnatts"
                    + " FROM t JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped"
                    + " JOIN pg_type y ON y.oid = a.atttypid ORDER BY a.attnum";

    /** `pg_partition_tree` would wait for any DDL on them. */
    private static final String PARTITIONS =
            ", tree AS (SELECT name, oid, '' AS since FROM t WHERE relkind = 'p' UNION ALL SELECT name, inhrelid, concat(since, ' ', h.xmin) FROM tree JOIN pg_inherits h ON inhparent = tree.oid)"
                    + " SELECT name, c.oid, c.relfilenode, EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND atthasmissing), since"
                    + " FROM tree JOIN pg_class c ON c.oid = tree.oid AND c.relkind = 'r' ORDER BY c.oid";

    private static final long LEAST_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long IDLE_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** So that looking takes a twentieth of the time at most. */
    private static final int PAUSE_A_LOOK = 20;

    /** Closing a silent TLS socket then takes as long again. */
    private static final int SILENCE_MILLIS = 18_000;

    private final Plan plan;
    private final Changes changes;
    private final Connection connection;
    private final String tables;
    private final Map<Long, TablePlan> byPartition = new HashMap<>();
    private final Map<String, Layout> known = new HashMap<>();
    private long lookedAt;
    private long pause;
    private long knownAt;

    /**
     * Where the log was when a change was seen, which the rows before it should pass first; or 0.
     */
    private long dueAt;

    Layouts(Plan plan, Progress from, Changes changes, Connection connection) throws SQLException {
        this.plan = plan;
        this.changes = changes;
        this.connection = connection;
        connection.setNetworkTimeout(Runnable::run, SILENCE_MILLIS);
        Reader sql = new PostgresReader();
        tables =
                plan.tables.stream()
                        .map(
                                table ->
                                        "("
                                                + sql.literal(table.name)
                                                + ","
                                                + sql.literal(
                                                        quote(table.home)
                                                                + "."
                                                                + quote(table.bareName))
                                                + ")")
                        .collect(
                                Collectors.joining(
                                        ",",
                                        "WITH RECURSIVE m (name, relation) AS (VALUES ",
                                        ")" + TABLES));
        Map<String, Layout> live = read();
        for (TablePlan table : plan.tables) {
            String layout = from.tables.get(table.name).layout;
            if (layout != null) {
                remember(table, Json.read(layout, Layout.class));
                continue;
            }
            set(table, live.get(table.name));
            // It may have changed since it was planned.
            if (table.known != null && !table.known.has(known.get(table.name).names())) {
                changes.alter(table, Alteration.untold());
            }
        }
        changes.columnsKnownAt(PostgresSource.AT_THE_SLOT);
        changes.reached(from.position);
    }

    /**
     * Whether rows with these columns are the ones that the plan has followed. If not, it may
     * follow now.
     */
    boolean fit(TablePlan table, List<String> names, long lastCommit) throws SQLException {
        if (table.known == null) {
            return true;
        }
        if (!known.get(table.name).logs(names)) {
            Map<String, Layout> live = read();
            if (live.get(table.name).logs(names)) {
                // The next run reads this transaction again.
                changes.rewind();
                follow(Collections.singletonList(table), live, lastCommit);
            }
        }
        return known.get(table.name).logs(names);
    }

    /** Null if it is no partition of a mirrored table. */
    TablePlan ofPartition(long id) {
        return byPartition.get(id);
    }

    /** For one that the log names. It may have become a partition since the last look. */
    void meet(long id) throws SQLException {
        if (!byPartition.containsKey(id)) {
            Map<String, Layout> live = read();
            for (TablePlan table : plan.tables) {
                String since = live.get(table.name).partitions.get(id);
                if (since != null) {
                    known.get(table.name).partitions.put(id, since);
                    set(table, known.get(table.name));
                    changes.copyAgain(table, "a new partition, which may have come with rows");
                }
            }
        }
    }

    /** Between transactions, as often as the reader likes. */
    void look(long position) throws SQLException {
        boolean isDue = dueAt != 0 && position >= dueAt;
        long waited = System.nanoTime() - lookedAt;
        if (!isDue
                && (dueAt != 0
                        || waited
                                < Math.max(
                                        pause,
                                        position == knownAt
                                                ? IDLE_PAUSE_NANOS
                                                : LEAST_PAUSE_NANOS))) {
            return;
        }
        long began = System.nanoTime();
        Map<String, Layout> live = read();
        lookedAt = System.nanoTime();
        pause = Math.min(PAUSE_A_LOOK * (lookedAt - began), 5 * IDLE_PAUSE_NANOS);
        dueAt = 0;
        if (plan.tables.stream()
                .allMatch(table -> known.get(table.name).isLike(live.get(table.name)))) {
            follow(plan.tables, live, position);
            knownAt = position;
            changes.columnsKnownAt(Long.toString(position));
            changes.reached(Long.toString(position));
        } else if (isDue) {
            follow(plan.tables, live, position);
        } else {
            dueAt = endOfLog();
        }
    }

    boolean skips(TablePlan table, long commitsAt) {
        return commitsAt < known.get(table.name).skipsBefore;
    }

    private long endOfLog() throws SQLException {
        return Long.parseLong(
                Connections.rows(connection, "SELECT pg_current_wal_flush_lsn() - '0/0'")
                        .get(0)
                        .get(0));
    }

    private void follow(List<TablePlan> tables, Map<String, Layout> live, long position)
            throws SQLException {
        boolean isNews = false;
        for (TablePlan table : tables) {
            Layout was = known.get(table.name);
            Layout now = live.get(table.name);
            now.skipsBefore = was.skipsBefore;
            if (table.known != null && !was.hasColumnsOf(now)) {
                Alteration alteration = was.to(now);
                changes.alter(table, alteration);
                if (alteration.rewritesValues) {
                    now.skipsBefore = endOfLog();
                    changes.copyAgain(
                            table, "a change of its columns that gives them other values");
                }
            }
            if (table.known != null && !Objects.equals(was.table, now.table)) {
                changes.copyAgain(table, "DDL that drops or replaces it");
            }
            if (!now.partitions.entrySet().containsAll(was.partitions.entrySet())
                    || bringsRows(was, now)) {
                changes.copyAgain(table, "DDL that adds or removes a partition with its rows");
            }
            if (!was.isLike(now) || !Objects.equals(was.file, now.file) || was.width != now.width) {
                set(table, now);
                isNews = true;
            }
        }
        if (isNews) {
            changes.reached(Long.toString(position));
        }
    }

    /** A new partition may have been attached with rows, which the log lacks. */
    private boolean bringsRows(Layout was, Layout now) throws SQLException {
        for (long id : now.partitions.keySet()) {
            if (!was.partitions.containsKey(id)
                    && !Connections.rows(
                                    connection,
                                    "SELECT 1 WHERE pg_relation_size("
                                            + id
                                            + ") IS DISTINCT FROM 0")
                            .isEmpty()) {
                return true;
            }
        }
        return false;
    }

    private static String quote(String name) {
        return '"' + name.replace("\"", "\"\"") + '"';
    }

    private void remember(TablePlan table, Layout layout) {
        known.put(table.name, layout);
        byPartition.values().removeIf(table::equals);
        layout.partitions.keySet().forEach(id -> byPartition.put(id, table));
    }

    private void set(TablePlan table, Layout layout) {
        remember(table, layout);
        changes.layout(table, Json.write(layout));
    }

    private Map<String, Layout> read() throws SQLException {
        Map<String, Layout> layouts = new HashMap<>();
        plan.tables.forEach(table -> layouts.put(table.name, new Layout()));
        for (List<String> row : Connections.rows(connection, tables + COLUMNS)) {
            Layout layout = layouts.get(row.get(0));
            Layout.Column column = new Layout.Column();
            layout.table = row.get(1);
            layout.file = row.get(2);
            layout.width = Integer.parseInt(row.get(8));
            column.number = Integer.parseInt(row.get(3));
            column.name = row.get(4);
            column.isLogged = row.get(5).equals("t");
            column.isFilled = row.get(6).equals("t");
            column.version = row.get(7);
            layout.columns.add(column);
        }
        // A partitioned table has no file, and no values, of its own.
        if (layouts.values().stream().anyMatch(layout -> "0".equals(layout.file))) {
            for (List<String> row : Connections.rows(connection, tables + PARTITIONS)) {
                Layout layout = layouts.get(row.get(0));
                layout.partitions.put(Long.valueOf(row.get(1)), row.get(4));
                layout.file += " " + row.get(2);
                layout.columns.forEach(column -> column.isFilled |= row.get(3).equals("t"));
            }
        }
        return layouts;
    }
}
