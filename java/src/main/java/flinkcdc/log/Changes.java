package flinkcdc.log;

import flinkcdc.plan.TablePlan;

/**
 * Takes the log's changes, in the order of their commits. A call blocks while the writer is behind.
 */
public interface Changes {
    /** The source has accepted the position to read from. */
    default void connected() {}

    /** The source committed the changes that follow at this time. */
    void committedAt(long epochMillis);

    void insert(TablePlan table, byte[][] row);

    /** Of the old row, only the cells that identify it are looked at. So too for a delete. */
    void update(TablePlan table, byte[][] before, byte[][] after);

    void delete(TablePlan table, byte[][] before);

    /** An update of whose new row the log has little more than the key. */
    default void updateInPart(TablePlan table, byte[][] before, byte[][] after) {}

    /**
     * The table's rows have changed in a way that the log does not spell out. The reason quotes no
     * value, and follows "after".
     */
    void copyAgain(TablePlan table, String reason);

    /**
     * A parent's row has been deleted or has changed, so the key has had that effect on its
     * children. `parent` has the old cells of the key's parent columns, or is null if those are not
     * known.
     */
    default void cascade(ForeignKey key, ForeignKey.Effect effect, byte[][] parent) {}

    /**
     * The table's columns have changed. Nothing after the next position is written before the
     * target has followed.
     */
    default void alter(TablePlan table, Alteration alteration) {}

    /** Forgets the rows since the last position, unless some are written already. */
    default void rewind() {}

    /**
     * For a log that leaves DDL out: every change of columns before this position has been told.
     */
    default void columnsKnownAt(String position) {}

    /** What the reader must know of a table to go on from the next position. It gets that back. */
    void layout(TablePlan table, String layout);

    /** A row of the heartbeat table, for an engine that proves by heartbeats. */
    void heartbeat(String token);

    /**
     * Every transaction so far is whole, and a reader can go on from this position. It is also
     * called when the log moves on with no change to a mirrored table.
     */
    void reached(String position);
}
