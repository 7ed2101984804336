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
 * Watches the mirrored tables' columns in the catalog, since PostgreSQL's log has no DDL. For the
 * log's thread.
 */
final class Layouts {
    private static final String QUERY =
            "SELECT c.relname, c.oid, c.relfilenode, a.attnum, a.attname, a.attgenerated = '', a.atthasmissing,"
                    + " concat(a.xmin, (SELECT md5(string_agg(enumlabel, ',' ORDER BY enumsortorder)) FROM pg_enum WHERE enumtypid = a.atttypid)), c.relnatts"
                    + " FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"
                    + " WHERE c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = ";
    private static final long LEAST_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long IDLE_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** So that looking takes a twentieth of the time at most. */
    private static final int PAUSE_A_LOOK = 20;

    /** Closing a silent TLS socket then takes as long again. */
    private static final int SILENCE_MILLIS = 18_000;

    private final Plan plan;
    private final Changes changes;
    private final Connection connection;
    private final String query;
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
        String names =
                plan.tables.stream()
                        .map(table -> sql.literal(table.name))
                        .collect(Collectors.joining(","));
        query =
                QUERY
                        + sql.literal(plan.source.log.get("schema"))
                        + ") AND c.relname IN ("
                        + names
                        + ") ORDER BY a.attnum";
        Map<String, Layout> live = read();
        for (TablePlan table : plan.tables) {
            String layout = from.tables.get(table.name).layout;
            if (layout != null) {
                known.put(table.name, Json.read(layout, Layout.class));
                continue;
            }
            set(table, live.get(table.name));
            // It may have changed since it was planned.
            if (!table.known.has(known.get(table.name).names())) {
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
        if (!known.get(table.name).loggedNames().equals(names)) {
            Map<String, Layout> live = read();
            if (live.get(table.name).loggedNames().equals(names)) {
                // The next run reads this transaction again.
                changes.rewind();
                follow(Collections.singletonList(table), live, lastCommit);
            }
        }
        return known.get(table.name).loggedNames().equals(names);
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
                .allMatch(table -> known.get(table.name).hasColumnsOf(live.get(table.name)))) {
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
            if (!was.hasColumnsOf(now)) {
                Alteration alteration = was.to(now);
                changes.alter(table, alteration);
                if (alteration.rewritesValues) {
                    now.skipsBefore = endOfLog();
                    changes.copyAgain(
                            table, "a change of its columns that gives them other values");
                }
            }
            if (!Objects.equals(was.table, now.table)) {
                changes.copyAgain(table, "DDL that drops or replaces it");
            }
            if (!was.hasColumnsOf(now)
                    || !Objects.equals(was.file, now.file)
                    || was.width != now.width) {
                set(table, now);
                isNews = true;
            }
        }
        if (isNews) {
            changes.reached(Long.toString(position));
        }
    }

    private void set(TablePlan table, Layout layout) {
        known.put(table.name, layout);
        changes.layout(table, Json.write(layout));
    }

    private Map<String, Layout> read() throws SQLException {
        Map<String, Layout> layouts = new HashMap<>();
        plan.tables.forEach(table -> layouts.put(table.name, new Layout()));
        for (List<String> row : Connections.rows(connection, query)) {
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
        return layouts;
    }
}
