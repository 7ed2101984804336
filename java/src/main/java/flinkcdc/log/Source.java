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
public interface Source extends AutoCloseable {
    /** Reads the log from the progress's position on, until it is closed or fails. */
    void follow(Progress from, Changes changes) throws Exception;

    /** No restore will need the log before this position. Called from another thread. */
    default void release(String position) {}

    /** Orders two positions. */
    int compare(String position, String other);

    /**
     * What the stock connector's reader had done, by its splits in a savepoint of release 0.1.0.
     */
    default Progress earlierProgress(List<byte[]> splits) throws IOException {
        throw new IOException("The state of release 0.1.0 cannot be read for this source.");
    }

    /** Passes on a query's rows as they come, without holding them all. */
    void read(Connection connection, String query, TablePlan table, Rows rows) throws Exception;

    /** Takes rows. */
    interface Rows {
        void accept(byte[][] row) throws Exception;
    }

    String literal(String text);

    /** The clause after ORDER BY that picks one row, after skipping so many. */
    default String oneRowAfter(long skipped) {
        return "OFFSET " + skipped + " ROWS FETCH NEXT 1 ROWS ONLY";
    }

    /** Rows after (`>`) or up to (`<=`) a place in an index. */
    default String beyond(List<String> columns, List<String> values, String operator) {
        int last = columns.size() - 1;
        String condition = columns.get(last) + " " + operator + " " + values.get(last);
        for (int at = last - 1; at >= 0; at--) {
            String column = columns.get(at);
            String value = values.get(at);
            condition =
                    String.format(
                            "%s %c %s OR %s = %s AND (%s)",
                            column, operator.charAt(0), value, column, value, condition);
        }
        return "(" + condition + ")";
    }

    /** Something that a copy has to wait for. It is asked until it has passed. */
    interface Barrier {
        boolean hasPassed() throws SQLException;
    }

    /** The transactions whose changes to the table this run's log will not bring have ended. */
    default Barrier earlierWriters(Connection connection, TablePlan table) throws SQLException {
        return () -> true;
    }

    /** A query sees every transaction that has been read from the log by now. */
    default Barrier loggedSoFar(Connection connection) throws SQLException {
        return () -> true;
    }

    /** Makes {@link #follow} return. Called from another thread, and never waits for a server. */
    @Override
    void close();
}
