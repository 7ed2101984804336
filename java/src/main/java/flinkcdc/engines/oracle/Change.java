package flinkcdc.engines.oracle;

import flinkcdc.log.Changes;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.TablePlan;
import io.debezium.connector.oracle.logminer.events.EventType;
import java.util.Arrays;
import java.util.Map;

/**
 * What one statement of the log did to a row. One that cannot be read counts only if it commits.
 */
final class Change {
    final TablePlan table;
    final String rowId;
    private byte[][] before;
    private byte[][] after;
    private String fault;

    private Change(TablePlan table, String rowId) {
        this.table = table;
        this.rowId = rowId;
    }

    static Change unreadable(TablePlan table, String rowId, String why) {
        Change change = new Change(table, rowId);
        change.fault = why;
        return change;
    }

    static Change of(TablePlan table, String rowId, EventType type, String redo) {
        Change change = new Change(table, rowId);
        try {
            RedoStatement statement = new RedoStatement(redo);
            boolean touches =
                    table.columns.stream().anyMatch(c -> statement.set.containsKey(c.name));
            if (type == EventType.UPDATE && !touches && table.filter == null) {
                return change;
            }
            if (type != EventType.INSERT) {
                change.before = new byte[table.columns.size()][];
                for (int place : table.keyPlaces) {
                    change.before[place] = cell(table.columns.get(place), statement.where);
                }
            }
            if (type != EventType.DELETE) {
                statement.where.forEach(statement.set::putIfAbsent);
                change.after = new byte[table.columns.size()][];
                Arrays.setAll(change.after, at -> cell(table.columns.get(at), statement.set));
            }
            return change;
        } catch (UnreadableRedo e) {
            return unreadable(table, rowId, e.getMessage());
        }
    }

    /** False for an update of columns that are not copied. */
    boolean mayInsert() {
        return fault != null || (before == null && after != null);
    }

    void passTo(Changes changes, long scn) {
        if (fault != null) {
            throw new IllegalStateException(
                    String.format(
                            "A change to `%s` that was committed at SCN %d cannot be read: %s."
                                    + " Run `flinkcdc resync`.",
                            table.name, scn, fault));
        }
        if (before != null && after != null) {
            changes.update(table, before, after);
        } else if (before != null) {
            changes.delete(table, before);
        } else if (after != null) {
            changes.insert(table, after);
        }
    }

    private static byte[] cell(ColumnPlan column, Map<String, String> values) {
        String value = values.get(column.name);
        if (value == null) {
            throw new UnreadableRedo(
                    "the log lacks `" + column.name + "`, as without supplemental logging");
        }
        return Values.cell(column, value);
    }
}
