package flinkcdc.follow;

import flinkcdc.log.Followed;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.Described;
import flinkcdc.sql.Connections;
import flinkcdc.write.Dialect;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Alters a target's table. It never drops a column, and each step is harmless to repeat. */
final class TargetTable {
    /** PostgreSQL has no cast between the two types. */
    private static final String NO_CAST = "42804";

    private final Connection connection;
    private final Dialect dialect;
    private final Columns columns;
    private final Difference difference;
    private final boolean isOfOneEngine;
    private final List<Described> present;

    TargetTable(
            Connection connection,
            Dialect dialect,
            Columns columns,
            Difference difference,
            boolean isOfOneEngine,
            List<Described> present) {
        this.connection = connection;
        this.dialect = dialect;
        this.columns = columns;
        this.difference = difference;
        this.isOfOneEngine = isOfOneEngine;
        this.present = present;
    }

    /** Fills in the change's `targets`. */
    void follow() throws SQLException {
        Followed change = difference.change;
        for (String name : change.dropped) {
            if (columns.copied(name) != null) {
                allowNull(columns.copied(name).target);
            }
        }
        for (Map.Entry<String, String> rename : change.renamed.entrySet()) {
            ColumnPlan column = columns.copied(rename.getKey());
            if (column != null) {
                change.targets.put(rename.getValue(), renamed(column, rename.getValue()));
            }
        }
        for (ColumnPlan column : columns.table.columns) {
            String name = difference.newName(column.name);
            Described now = described(name);
            if (now != null && !change.dropped.contains(column.name)) {
                String own = change.targets.getOrDefault(name, column.target);
                if (!columns.isHidden(column.name) && !now.hasTypeOf(columns.known(column.name))) {
                    retype(own, now, columns.isKey(column.name));
                }
                // A zero date may become NULL.
                if (!columns.isKey(column.name)
                        && (now.nullable || !now.hasTypeOf(columns.known(column.name)))) {
                    allowNull(own);
                }
            }
        }
        for (Described column : change.added) {
            change.targets.put(column.name, provide(column.name, column));
        }
    }

    /**
     * Returns the column's name in the target, which stays if the user chose it, or if others write
     * to it.
     */
    private String renamed(ColumnPlan column, String to) throws SQLException {
        if (!difference.isRenamedInTheTarget(column)) {
            return column.target;
        }
        Described old = find(column.target);
        Described taken = find(to);
        Map<String, String> renames = difference.change.renamed;
        boolean areInTurn = !Collections.disjoint(renames.keySet(), renames.values());
        if (!areInTurn && (old == null) != (taken == null)) {
            if (old != null) {
                alter("RENAME COLUMN " + dialect.quote(old.name) + " TO " + dialect.quote(to));
                old.name = to;
            }
            return find(to).name;
        }
        if (!difference.movesOn(column)) {
            return column.target;
        }
        allowNull(column.target);
        difference.needsCopy = true;
        return provide(to, described(to) != null ? described(to) : columns.known(column.name));
    }

    private String provide(String name, Described column) throws SQLException {
        if (find(name) != null) {
            difference.needsCopy = true;
            retype(name, column, false);
            allowNull(name);
            return find(name).name;
        }
        String previous = null;
        for (String each : difference.after.subList(0, Math.max(indexOf(name), 0))) {
            String own =
                    difference.change.targets.getOrDefault(
                            each,
                            columns.copied(each) == null ? null : columns.copied(each).target);
            previous = own == null ? previous : own;
        }
        alter(
                "ADD COLUMN "
                        + dialect.quote(name)
                        + " "
                        + columns.type(column).definition()
                        + " NULL"
                        + dialect.after(previous));
        return name;
    }

    private void retype(String name, Described column, boolean isKey) throws SQLException {
        Described own = find(name);
        Type wanted = columns.type(column);
        Type found = own == null ? null : Type.of(own, columns.following.target);
        if (own == null
                || (found != null
                        && (isOfOneEngine ? found.widens(wanted) : found.holds(wanted)))) {
            return;
        }
        try {
            dialect.retype(connection, columns.table, own, wanted.definition(), isKey, false);
        } catch (SQLException error) {
            // The copy is about to overwrite every value, unless some rows are not the job's own.
            boolean mayClear =
                    difference.needsCopy
                            && !isKey
                            && (columns.table.written != null || columns.table.isKeyless())
                            && columns.table.originColumn == null
                            && columns.table.deletedAt == null;
            if (!mayClear
                    || !(dialect.isAboutValues(error) || NO_CAST.equals(error.getSQLState()))) {
                throw error;
            }
            allowNull(name);
            dialect.retype(connection, columns.table, own, wanted.definition(), false, true);
        }
        own.nullable = !isKey;
    }

    private void allowNull(String name) throws SQLException {
        Described own = find(name);
        if (own != null && !own.nullable) {
            alter(dialect.allowingNull(own));
            own.nullable = true;
        }
    }

    private void alter(String clause) throws SQLException {
        Connections.execute(
                connection, "ALTER TABLE " + dialect.quote(columns.table.target) + " " + clause);
    }

    private Described described(String name) {
        return difference.change.changed.stream()
                .filter(column -> columns.key(column.name).equals(columns.key(name)))
                .findFirst()
                .orElse(null);
    }

    private int indexOf(String name) {
        return difference.after.stream()
                .map(columns::key)
                .collect(Collectors.toList())
                .indexOf(columns.key(name));
    }

    /**
     * A table that the user made may spell it in another letter case, unless the source has both
     * spellings.
     */
    private Described find(String name) {
        boolean isTwice = difference.after.stream().filter(name::equalsIgnoreCase).count() > 1;
        return present.stream()
                .filter(column -> column.name.equals(name))
                .findFirst()
                .orElse(
                        present.stream()
                                .filter(column -> !isTwice && column.name.equalsIgnoreCase(name))
                                .findFirst()
                                .orElse(null));
    }
}
