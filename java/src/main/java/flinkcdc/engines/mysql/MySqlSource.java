package flinkcdc.engines.mysql;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.log.Reader;
import flinkcdc.log.Source;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** MySQL, as a mirror reads it. */
public final class MySqlSource extends MySqlReader implements Source {
    /** For want of XA_RECOVER_ADMIN. */
    private static final int MAY_NOT_LIST_XA = 1401;

    private final Plan plan;
    private final Connections connections;
    private final BinlogConnection log;
    private final Set<String> prepared = ConcurrentHashMap.newKeySet();

    public MySqlSource(Plan plan, Connections connections) {
        this.plan = plan;
        this.connections = connections;
        log = new BinlogConnection(plan.source);
    }

    @Override
    public void follow(Progress from, Changes changes) throws Exception {
        Catalog catalog = new Catalog(plan.source, connections);
        List<String> facts =
                catalog.rows(
                                "SELECT "
                                        + MySqlSql.SERVER
                                        + ", @@lower_case_table_names, "
                                        + MySqlSql.GTID_MODE)
                        .get(0);
        String server = facts.get(0);
        boolean hasGtids = facts.get(2).equals("ON");
        BinlogPosition position = BinlogPosition.parse(from.position);
        if (!server.equals(
                position.server != null ? position.server : plan.source.log.get("server_uuid"))) {
            position = Failover.place(position, catalog, server, hasGtids);
        }
        Place place = new Place(position, server, hasGtids);
        log.read(
                position,
                new Binlog(
                        plan, from, place, catalog, !facts.get(1).equals("0"), prepared, changes));
    }

    @Override
    public String endOfLog(Connection connection) throws SQLException {
        return CommitBarrier.endOfLog(connection).toString();
    }

    @Override
    public List<String> namesIn(String layout, String position) {
        Layout known = Json.read(layout, Layout.class);
        return known.isAheadOf(BinlogPosition.parse(position)) ? null : known.names();
    }

    /** DDL is in the log before the catalog shows it, and has the table locked until then. */
    @Override
    public void awaitDdl(Connection connection, TablePlan table) throws SQLException {
        try {
            Connections.rows(connection, "SELECT 1 FROM " + table.relation + " WHERE 1 = 0");
        } catch (SQLException error) {
            if (!Reader.isAboutAName(error)) {
                throw error;
            }
        }
    }

    @Override
    public int compare(String position, String other) {
        return BinlogPosition.parse(position).compareWith(BinlogPosition.parse(other));
    }

    @Override
    public Progress earlierProgress(List<byte[]> splits) throws IOException {
        return EarlierSplits.progress(splits);
    }

    /** A replica that a backfill reads has been seen to commit all that the stream has applied. */
    @Override
    public Barrier loggedSoFar(Connection connection) throws SQLException {
        if (plan.isBackfill()
                && !Connections.rows(connection, "SELECT " + MySqlSql.SERVER)
                        .get(0)
                        .get(0)
                        .equals(plan.source.log.get("server_uuid"))) {
            return () -> true;
        }
        Set<String> undecided = new HashSet<>(prepared);
        Barrier commits = new CommitBarrier(connection);
        return () -> Collections.disjoint(undecided, prepared) && commits.hasPassed();
    }

    /** An XA transaction logs its rows when it is prepared, which may be long before it commits. */
    @Override
    public Barrier earlierWriters(Connection connection, TablePlan table) throws SQLException {
        String query = "XA RECOVER /*!50700 CONVERT XID*/ /*M! FORMAT = 'SQL'*/";
        Set<List<String>> earlier = new HashSet<>();
        try {
            earlier.addAll(Connections.rows(connection, query));
        } catch (SQLException error) {
            if (error.getErrorCode() != MAY_NOT_LIST_XA) {
                throw error;
            }
        }
        return () ->
                earlier.isEmpty()
                        || Collections.disjoint(earlier, Connections.rows(connection, query));
    }

    @Override
    public void close() {
        log.close();
    }
}
