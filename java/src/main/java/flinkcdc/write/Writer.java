package flinkcdc.write;

import flinkcdc.log.Progress;
import flinkcdc.plan.TablePlan;
import java.sql.SQLException;
import java.util.Collection;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;

/** One thread's way into the target. */
public interface Writer extends AutoCloseable {
    /** Writes the log's changes, in their order. */
    void apply(List<Change> changes, BiConsumer<Change, Refusal> refused) throws SQLException;

    /**
     * For a table with no key: deletes the rows that are like one of these, or all if that is null.
     */
    default void clear(TablePlan table, Collection<Change> alike) throws SQLException {}

    /** Writes rows of one table, each with a key of its own if that has any. */
    void copy(List<Change> rows, BiConsumer<Change, Refusal> refused) throws SQLException;

    /**
     * The keys of all rows that have one of these values in those columns, and maybe of some more.
     * Null if there are too many, or the target cannot be asked.
     */
    default List<Change> keysReferring(
            TablePlan table, int[] places, List<byte[][]> values, int most) throws Exception {
        return null;
    }

    /** Takes the pipeline over from any earlier run, and says what to go on from. */
    default Progress claim(UnaryOperator<Progress> fromRecorded) throws SQLException {
        return fromRecorded.apply(null);
    }

    /**
     * Makes all that was written since the last commit visible, together with what has changed of
     * the progress.
     */
    default void commit(Progress before, Progress after) throws SQLException {}

    /** Undoes all that was written since the last commit, where that can be done. */
    default void rollBack() throws SQLException {}

    /** For a backfill, which records nothing. */
    default void commit() throws SQLException {}

    /** The log's writer calls this at least every second or so, even if it has nothing to write. */
    default void keepInTouch() throws SQLException {}

    @Override
    default void close() throws SQLException {}
}
