package flinkcdc.engines.oracle;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Holds each transaction's changes until it ends: Oracle logs them as they are made. */
final class Transactions {
    /**
     * An id is an undo segment and a slot, which hold one transaction at a time, and a sequence.
     */
    private static final int SLOT_LENGTH = 8;

    /** LogMiner may not know the sequence of one that began before the range that it mines. */
    private static final String UNKNOWN_SEQUENCE = "FFFFFFFF";

    /** A row with a LOB is logged before it has its place. */
    private static final String UNKNOWN_ROW = "AAAAAAAAAAAA";

    private final Changes changes;

    /** By a table's place: what was committed up to this SCN is applied, or is in its copy. */
    private final long[] appliedThrough;

    private final Map<String, Open> bySlot = new HashMap<>();
    private final long minedFrom;
    private long through;

    /**
     * More commits may follow at the last one's SCN, so the position stops short of it. A restart
     * then repeats those that were applied, and must find them whole.
     */
    private long lastCommit;

    private long firstOfLastCommit;

    private static final class Open {
        final long firstScn;
        final List<Change> changes = new ArrayList<>();
        String id;

        Open(String id, long firstScn) {
            this.id = id;
            this.firstScn = firstScn;
        }
    }

    Transactions(Plan plan, Progress from, Changes changes) {
        this.changes = changes;
        Position start = Position.parse(from.position);
        long earliest = start.minedFrom;
        through = start.through;
        appliedThrough = new long[plan.tables.size()];
        for (TablePlan table : plan.tables) {
            Position added = Position.parse(from.tables.get(table.name).since);
            appliedThrough[table.place] = Math.max(start.through, added.through);
            // The position knows nothing of transactions that had changed only an added table.
            if (added.through >= start.through) {
                earliest = Math.min(earliest, added.minedFrom);
            }
        }
        minedFrom = earliest;
    }

    /** Mining begins after this SCN. */
    long minedFrom() {
        return minedFrom;
    }

    void add(String id, long scn, Change change) {
        Open open = find(id);
        if (open == null) {
            open = new Open(id, scn);
            bySlot.put(slot(id), open);
        }
        open.changes.add(change);
    }

    /**
     * A statement failed, or was rolled back to a savepoint. The newest changes go first. A row
     * with a LOB is logged as an insert and an update, which one delete undoes.
     */
    void undo(String id, long scn, TablePlan table, String rowId, boolean deletes) {
        Open open = find(id);
        for (int at = open == null ? -1 : open.changes.size() - 1; at >= 0; at--) {
            Change change = open.changes.get(at);
            if (change.table == table && mayBeOneRow(change.rowId, rowId)) {
                open.changes.remove(at);
                if (!deletes || change.mayInsert()) {
                    return;
                }
            }
        }
        add(id, scn, Change.unreadable(table, "", "it undoes a change that LogMiner did not show"));
    }

    void rollBack(String id) {
        bySlot.remove(slot(id));
    }

    void commit(String id, long scn, long epochMillis) {
        Open open = find(id);
        if (open == null) {
            return;
        }
        bySlot.remove(slot(id));
        open.changes.removeIf(change -> scn <= appliedThrough[change.table.place]);
        if (!open.changes.isEmpty()) {
            changes.committedAt(epochMillis);
            open.changes.forEach(change -> change.passTo(changes, scn));
            if (scn > lastCommit) {
                lastCommit = scn;
                firstOfLastCommit = open.firstScn;
            }
            firstOfLastCommit = Math.min(firstOfLastCommit, open.firstScn);
            reach(scn);
        }
    }

    /** Every record before this SCN has been taken. */
    void minedBefore(long scn) {
        if (scn - 1 > through) {
            reach(scn);
        }
    }

    private void reach(long scn) {
        through = Math.max(through, scn - 1);
        long first = lastCommit > through ? firstOfLastCommit : through + 1;
        for (Open open : bySlot.values()) {
            first = Math.min(first, open.firstScn);
        }
        changes.reached(new Position(first - 1, through).toString());
    }

    /** Null if it has changed no mirrored table. */
    private Open find(String id) {
        Open open = bySlot.get(slot(id));
        if (open == null || id.endsWith(UNKNOWN_SEQUENCE) || id.equals(open.id)) {
            return open;
        }
        if (open.id.endsWith(UNKNOWN_SEQUENCE)) {
            open.id = id;
            return open;
        }
        // Its slot has been taken over, so it died without a commit.
        bySlot.remove(slot(id));
        return null;
    }

    private static boolean mayBeOneRow(String changed, String undone) {
        return Objects.equals(changed, undone) || isUnknown(changed) || isUnknown(undone);
    }

    private static boolean isUnknown(String rowId) {
        return rowId == null || rowId.endsWith(UNKNOWN_ROW);
    }

    private static String slot(String id) {
        return id.substring(0, SLOT_LENGTH);
    }
}
