package flinkcdc.engines.postgres;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.log.Source;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** PostgreSQL, as a mirror reads it. */
public final class PostgresSource extends PostgresReader implements Source {
    static final String AT_THE_SLOT = "0";

    /** Far more than can commit while one waits to be shown and a copy does not notice. */
    private static final int IDS_KEPT = 1 << 16;

    /** An id further ahead than this is an old one, from before the ids wrapped around. */
    private static final int FAR = 1 << 20;

    private static final int SLOT_POLLS = 100;

    private final Plan plan;
    private final Connections connections;
    private final SlotStream stream = new SlotStream();
    private final int[] recentIds = new int[IDS_KEPT];
    private long idsSeen;

    public PostgresSource(Plan plan, Connections connections) {
        this.plan = plan;
        this.connections = connections;
    }

    @Override
    public void follow(Progress from, Changes changes) throws Exception {
        String slot = plan.source.log.get("slot");
        long position = Long.parseLong(from.position);
        Properties replication = new Properties();
        replication.setProperty("replication", "database");
        replication.setProperty("assumeMinServerVersion", "10");
        Connection connection = connections.open(plan.source, replication);
        // A busy server answers after half of this, and frees the slot of a dead connection after
        // all of it.
        Connections.rows(
                connection,
                "SELECT set_config(name, '30s', false) FROM pg_settings WHERE name = 'wal_sender_timeout' AND setting::int NOT BETWEEN 1 AND 30000");
        String query =
                "SELECT active, confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = "
                        + literal(slot);
        List<List<String>> found = Connections.rows(connection, query);
        // The server takes a moment to notice that the last run's reader has gone.
        for (int poll = 0;
                poll < SLOT_POLLS && !found.isEmpty() && found.get(0).get(0).equals("t");
                poll++) {
            Thread.sleep(50);
            found = Connections.rows(connection, query);
        }
        // The server would start from the slot's position, whatever older one is asked for.
        if (found.isEmpty()
                || (!from.position.equals(AT_THE_SLOT)
                        && Long.parseLong(found.get(0).get(1)) > position)) {
            throw new SQLException(
                    "The slot "
                            + slot
                            + " does not hold the changes since the target's position: "
                            + (found.isEmpty()
                                    ? "it has been dropped"
                                    : "it has passed that point"));
        }
        stream.start(connection, slot, position);
        Layouts layouts = new Layouts(plan, from, changes, connections.open(plan.source));
        changes.connected();
        stream.read(new PgOutput(plan, from, changes, this::remember, layouts));
    }

    /** Only flushed WAL is sent, and a transaction that has an id is flushed soon. */
    @Override
    public String endOfLog(Connection connection) throws SQLException {
        return Connections.rows(
                        connection, "SELECT pg_current_wal_insert_lsn() - '0/0', txid_current()")
                .get(0)
                .get(0);
    }

    @Override
    public void release(String position) {
        stream.release(Long.parseLong(position));
    }

    @Override
    public List<String> namesIn(String layout, String position) {
        return Json.read(layout, Layout.class).names();
    }

    @Override
    public int compare(String position, String other) {
        return Long.compare(Long.parseLong(position), Long.parseLong(other));
    }

    @Override
    public Progress earlierProgress(List<byte[]> splits) throws IOException {
        return EarlierSplits.progress(splits);
    }

    /**
     * The log lacks what an open transaction wrote before the table was published, and an earlier
     * run's transactions may still be waiting for a standby. Both hold their locks until they show.
     */
    @Override
    public Barrier earlierWriters(Connection connection, TablePlan table) throws SQLException {
        if (plan.isBackfill()
                && Connections.rows(connection, "SHOW synchronous_standby_names")
                        .get(0)
                        .get(0)
                        .isEmpty()) {
            return () -> true;
        }
        String query =
                "SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock' AND granted AND relation IN (SELECT relid FROM pg_partition_tree("
                        + literal(table.relation)
                        + ") UNION SELECT "
                        + literal(table.relation)
                        + "::regclass) AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        Set<List<String>> writers = new HashSet<>(Connections.rows(connection, query));
        return () -> {
            if (!writers.isEmpty()) {
                writers.retainAll(Connections.rows(connection, query));
            }
            return writers.isEmpty();
        };
    }

    @Override
    public synchronized Barrier loggedSoFar(Connection connection) {
        int[] logged = Arrays.copyOf(recentIds, (int) Math.min(idsSeen, IDS_KEPT));
        return () -> {
            if (logged.length == 0) {
                return true;
            }
            String[] snapshot =
                    Connections.rows(connection, "SELECT txid_current_snapshot()")
                            .get(0)
                            .get(0)
                            .split(":", -1);
            // The log has the lower half of an id, and such halves are ordered around a circle.
            int oldest = (int) Long.parseLong(snapshot[0]);
            int next = (int) Long.parseLong(snapshot[1]);
            Set<Integer> running =
                    Stream.of(snapshot[2].split(",", -1))
                            .filter(id -> !id.isEmpty())
                            .map(id -> (int) Long.parseLong(id))
                            .collect(Collectors.toSet());
            return IntStream.of(logged)
                    .noneMatch(
                            id ->
                                    id - oldest >= 0
                                            && (running.contains(id)
                                                    || (id - next >= 0 && id - next < FAR)));
        };
    }

    @Override
    public void close() {}

    private synchronized void remember(int id) {
        recentIds[(int) (idsSeen++ % IDS_KEPT)] = id;
    }
}
