package flinkcdc.engines.mysql;

import flinkcdc.log.Changes;
import flinkcdc.log.Reader;
import flinkcdc.plan.TablePlan;
import flinkcdc.write.Change;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The rows that one transaction has logged only a part of. The source is asked for them at its end.
 */
final class PartialRows {
    /** Of a table. With more, it is copied. */
    private static final int MOST_KEYS = 10_000;

    private static final String REASON = "changes that were logged without all their columns";

    private final Catalog catalog;
    private final Changes changes;
    private final Judge judge;
    private final Map<TablePlan, Set<List<String>>> keys = new HashMap<>();

    interface Judge {
        /** Whether what was read will do. `isGone` says that some of the rows were not there. */
        boolean accepts(TablePlan table, boolean isGone) throws SQLException;
    }

    PartialRows(Catalog catalog, Changes changes, Judge judge) {
        this.judge = judge;
        this.catalog = catalog;
        this.changes = changes;
    }

    /**
     * `before` is null for an insert. Of both, only the key counts, which `after` lacks unless it
     * has changed.
     */
    void add(TablePlan table, byte[][] before, byte[][] after) {
        if (table.isKeyless()) {
            changes.copyAgain(table, REASON);
            return;
        }
        boolean isMoved = false;
        for (int place : table.keyPlaces) {
            if (before != null && after[place] == null) {
                after[place] = before[place];
            }
            if (after[place] == null) {
                changes.copyAgain(table, REASON);
                return;
            }
            isMoved |= before != null && !Arrays.equals(before[place], after[place]);
        }
        if (isMoved) {
            changes.delete(table, before);
        }
        if (table.isReadAgain()) {
            changes.updateInPart(table, after, after);
            return;
        }
        Set<List<String>> known = keys.computeIfAbsent(table, first -> new LinkedHashSet<>());
        if (known.size() <= MOST_KEYS) {
            known.add(new Change(table, after, false).keyText());
        }
    }

    /** A row that is not there any more is left alone: the log has yet to bring its delete. */
    void read() throws Exception {
        for (Map.Entry<TablePlan, Set<List<String>>> each : keys.entrySet()) {
            TablePlan table = each.getKey();
            if (each.getValue().size() > MOST_KEYS
                    || !wereRead(table, new ArrayList<>(each.getValue()))) {
                changes.copyAgain(table, REASON);
            }
        }
        keys.clear();
    }

    /**
     * For a transaction that is only prepared, so that no query can see its rows. A copy waits for
     * it.
     */
    void leaveToACopy() {
        keys.keySet().forEach(table -> changes.copyAgain(table, REASON));
        keys.clear();
    }

    private boolean wereRead(TablePlan table, List<List<String>> wanted) throws Exception {
        try {
            List<Change> rows = catalog.current(table, wanted);
            if (!judge.accepts(table, rows.size() < wanted.size())) {
                return false;
            }
            rows.forEach(row -> changes.insert(table, row.row));
            return true;
        } catch (SQLException error) {
            if (Reader.isAboutAName(error)) {
                return false;
            }
            throw error;
        }
    }
}
