package flinkcdc.copy;

import flinkcdc.plan.TablePlan;
import flinkcdc.write.Change;
import flinkcdc.write.Surplus;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The log's changes to a table with no key, while it is copied.
 *
 * <p>Such a change must be applied exactly once, and nothing tells whether a read has seen one that
 * was logged just as it began. So the rows that were changed then are read again, until each has
 * been counted by a read that began while it stood still. All later changes are added to that.
 */
final class Recount {
    private static final long MOST_BYTES = 64 << 20;

    private final TablePlan table;
    private final Comparator<String> positions;
    private final Surplus since = new Surplus();
    private Map<List<Object>, Change> unsure = new HashMap<>();

    /** The rows that the present read counts; null for all. */
    private Set<List<Object>> counted;

    /** Past all that the present read sees; null until it has begun. */
    private String horizon;

    private boolean hasOverflowed;

    Recount(TablePlan table, Comparator<String> positions) {
        this.table = table;
        this.positions = positions;
    }

    /** From the log's writer. */
    synchronized void add(Change change) {
        if (!change.table.equals(table) || hasOverflowed) {
            return;
        }
        boolean mayBeSeen =
                horizon == null
                        || change.follows == null
                        || positions.compare(change.follows, horizon) < 0;
        if (mayBeSeen && (counted == null || counted.contains(change.likeness()))) {
            unsure.put(change.likeness(), change);
        }
        since.add(change);
        hasOverflowed = since.bytes() + unsure.size() * change.bytes() > MOST_BYTES;
    }

    synchronized void readBeganBefore(String position) {
        horizon = position;
    }

    /** Once the log has passed the horizon: the rows that the next read has to count. */
    synchronized Map<List<Object>, Change> nextRead() {
        Map<List<Object>, Change> rows = unsure;
        since.forget(rows.keySet());
        counted = rows.keySet();
        unsure = new HashMap<>();
        horizon = null;
        return rows;
    }

    /** They can be written at any time, which keeps the rest small. */
    synchronized List<Change> takeInserts() {
        return since.takeInserts();
    }

    synchronized List<Change> takeRest() {
        List<Change> rest = since.takeInserts();
        since.deletes()
                .forEach((row, count) -> rest.addAll(Collections.nCopies(count.intValue(), row)));
        return rest;
    }

    /** The copy has to begin again. */
    synchronized boolean hasOverflowed() {
        return hasOverflowed;
    }
}
