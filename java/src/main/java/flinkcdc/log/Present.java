package flinkcdc.log;

import flinkcdc.plan.Endpoint;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Change;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/** The source's rows as they are now, for the log's writer. */
public final class Present {
    /** The commit that a query waits to see may itself wait for this thread. */
    private static final int POLLS = 200;

    private static final long POLL_MILLIS = 5;
    private static final int PING_SECONDS = 10;

    private final Source source;
    private final Endpoint endpoint;
    private final Connections connections;
    private Connection connection;

    public Present(Source source, Endpoint endpoint, Connections connections) {
        this.source = source;
        this.endpoint = endpoint;
        this.connections = connections;
    }

    /** Null if the source does not show all that it has logged, or lacks one of the columns. */
    List<Change> rows(TablePlan table, List<List<String>> keys) throws Exception {
        if (connection == null || !connection.isValid(PING_SECONDS)) {
            connection = connections.open(endpoint);
        }
        Reader.Barrier logged = source.loggedSoFar(connection);
        for (int poll = 0; !logged.hasPassed(); poll++) {
            if (poll == POLLS) {
                return null;
            }
            Thread.sleep(POLL_MILLIS);
        }
        try {
            return source.readKeys(connection, table, keys);
        } catch (SQLException error) {
            if (Reader.isAboutAName(error)) {
                return null;
            }
            throw error;
        }
    }
}
