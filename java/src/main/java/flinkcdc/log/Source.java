package flinkcdc.log;

import flinkcdc.plan.TablePlan;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/**
 * The database that one run of a job reads. A value must come out the same from {@link #follow} and
 * from {@link #read}, once the shape has tidied its spelling.
 */
public interface Source extends Reader, AutoCloseable {
    /** Reads the log from the progress's position on, until it is closed or fails. */
    void follow(Progress from, Changes changes) throws Exception;

    /** No restore will need the log before this position. Called from another thread. */
    default void release(String position) {}

    /**
     * Past all that a query has seen so far. The reader gets there. Only where the job follows
     * columns.
     */
    default String endOfLog(Connection connection) throws SQLException {
        return null;
    }

    /** Where the job follows columns: their names at a position. Null if the layout cannot tell. */
    default List<String> namesIn(String layout, String position) {
        return null;
    }

    /** Returns once the catalog shows the DDL that the log has brought. */
    default void awaitDdl(Connection connection, TablePlan table) throws SQLException {}

    /** Orders two positions. */
    int compare(String position, String other);

    /**
     * What the stock connector's reader had done, by its splits in a savepoint of release 0.1.0.
     */
    default Progress earlierProgress(List<byte[]> splits) throws IOException {
        throw new IOException("The state of release 0.1.0 cannot be read for this source.");
    }

    /** A query sees every transaction that has been read from the log by now. */
    default Barrier loggedSoFar(Connection connection) throws SQLException {
        return () -> true;
    }

    /** Makes {@link #follow} return. Called from another thread, and never waits for a server. */
    @Override
    void close();
}
