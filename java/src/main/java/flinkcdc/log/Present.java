package flinkcdc.log;

import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Change;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** The source's rows as they are now, for the log's writer. */
public final class Present {
    /** The commit that a query waits to see may itself wait for this thread. */
    private static final int POLLS = 200;

    private static final long POLL_MILLIS = 5;
    private static final int PING_SECONDS = 10;

    private final Source source;
    private final Plan plan;
    private final Supplier<Progress> progress;
    private final Connections connections;
    private Connection connection;

    public Present(Plan plan, Source source, Connections connections, Supplier<Progress> progress) {
        this.source = source;
        this.plan = plan;
        this.progress = progress;
        this.connections = connections;
    }

    /**
     * The changes, with the source's present rows in place of the partial ones. A table whose rows
     * cannot be read is put into `toCopy`.
     */
    List<Change> completed(List<Change> changes, Map<String, String> toCopy) throws Exception {
        List<Change> whole = new ArrayList<>(changes.size());
        // By key, whether the target may have the row.
        Map<TablePlan, Map<List<String>, Boolean>> wanted = new LinkedHashMap<>();
        for (Change change : changes) {
            if (change.isPartial) {
                wanted.computeIfAbsent(change.table, table -> new LinkedHashMap<>())
                        .merge(change.keyText(), !change.isNew, Boolean::logicalOr);
            } else {
                whole.add(change);
            }
        }
        for (Map.Entry<TablePlan, Map<List<String>, Boolean>> each : wanted.entrySet()) {
            TablePlan table = each.getKey();
            List<List<String>> keys = new ArrayList<>(each.getValue().keySet());
            List<Change> found = toCopy.containsKey(table.name) ? null : rows(table, keys);
            if (found == null) {
                toCopy.putIfAbsent(
                        table.name, "changes whose rows could not be read from the source");
                continue;
            }
            keys.removeIf(key -> !each.getValue().get(key));
            whole.addAll(Change.deletesOf(table, keys, found));
            whole.addAll(found);
        }
        return whole;
    }

    /** Null if the source does not show all that it has logged, or lacks one of the columns. */
    List<Change> rows(TablePlan table, List<List<String>> keys) throws Exception {
        if (connection == null || !connection.isValid(PING_SECONDS)) {
            connection = connections.openBesideTheLog(plan.source);
        }
        Reader.Barrier logged = source.loggedSoFar(connection);
        for (int poll = 0; !logged.hasPassed(); poll++) {
            if (poll == POLLS) {
                return null;
            }
            Thread.sleep(POLL_MILLIS);
        }
        try {
            List<Change> rows = source.readKeys(connection, table, keys);
            return Names.areAsLogged(plan, source, connection, table, progress.get()) ? rows : null;
        } catch (SQLException error) {
            if (Reader.isAboutATable(error, table)) {
                return null;
            }
            throw error;
        }
    }
}
