package flinkcdc.follow;

import flinkcdc.log.Alteration;
import flinkcdc.log.Followed;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.Described;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Works out what an alteration at the source does to a table's plan. It asks no server. */
final class Difference {
    final Followed change = new Followed();

    /** The target's rows lack values that the log will not bring. */
    boolean needsCopy;

    /** The names after it, in their order. */
    final List<String> after;

    private final Columns columns;
    private final Alteration alteration;
    private final Map<String, Described> live = new LinkedHashMap<>();
    private final Set<String> wasThere;
    private final Set<String> isThere;

    /** `described` are the source's columns now, which may be after later alterations. */
    Difference(Columns columns, Alteration alteration, List<Described> described) {
        this.columns = columns;
        this.alteration = alteration;
        described.forEach(column -> live.put(columns.key(column.name), column));
        after = alteration.after != null ? alteration.after : names(described);
        wasThere =
                keys(
                        alteration.before != null
                                ? alteration.before
                                : names(columns.table.known.columns));
        isThere = keys(after);
        needsCopy = alteration.rewritesValues;
        findRenamed();
        findDropped();
        findChanged();
        findNew();
    }

    /** Whether other rows may meet a filter afterwards. */
    boolean mayMoveRows() {
        return needsCopy
                || alteration.convertsAt != null
                || !change.changed.isEmpty()
                || !change.dropped.isEmpty()
                || !change.renamed.isEmpty();
    }

    /** The name that a known column has afterwards. */
    String newName(String name) {
        return change.renamed.getOrDefault(name, name);
    }

    private void findRenamed() {
        alteration.renames.forEach(
                (name, to) -> {
                    // Otherwise the plan was made after this, and has the new name.
                    boolean isAhead =
                            columns.known(to) != null && !wasThere.contains(columns.key(to));
                    if (columns.known(name) != null
                            && isThere.contains(columns.key(to))
                            && (!isAhead || columns.isHidden(name))) {
                        change.renamed.put(columns.known(name).name, to);
                        // A copy may have read the column that has the old name by now.
                        needsCopy |=
                                live.containsKey(columns.key(name))
                                        && !name.equalsIgnoreCase(to)
                                        && !columns.isKey(name)
                                        && !columns.isHidden(name);
                    }
                });
        for (Described column : columns.table.known.columns) {
            Described now = live.get(columns.key(column.name));
            if (now != null && !now.name.equals(column.name)) {
                change.renamed.putIfAbsent(column.name, now.name);
            }
        }
        change.renamed.entrySet().removeIf(rename -> rename.getKey().equals(rename.getValue()));
    }

    private void findDropped() {
        Set<String> taken = keys(change.renamed.values());
        for (Described column : columns.table.known.columns) {
            String key = columns.key(column.name);
            if (change.renamed.containsKey(column.name) || columns.isKey(column.name)) {
                continue;
            }
            boolean isGone = wasThere.contains(key) && !isThere.contains(key);
            // Where a hidden column may have taken the name since, it is not read.
            boolean returns =
                    live.containsKey(key) && (columns.isHidden(column.name) || !columns.hidesAny());
            if (taken.contains(key) || (isGone && !returns)) {
                change.dropped.add(column.name);
            } else if (columns.copied(column.name) != null) {
                needsCopy |= wasThere.contains(key) != isThere.contains(key);
            }
        }
    }

    private void findChanged() {
        for (Described column : columns.table.known.columns) {
            String key = columns.key(newName(column.name));
            Described now = live.get(key);
            if (change.dropped.contains(column.name)
                    || now == null
                    || !isThere.contains(key)
                    || (now.hasTypeOf(column) && now.nullable == column.nullable)) {
                continue;
            }
            if (columns.copied(column.name) != null) {
                Type was = columns.type(column);
                Type is = columns.type(now);
                // What is not followed shows as drift.
                if (is == null
                        || (columns.isKey(column.name) && (was == null || !is.ordersAs(was)))) {
                    continue;
                }
                needsCopy |=
                        was == null
                                || !is.widens(was)
                                || (alteration.convertsAt != null
                                        && column.nullable
                                        && !now.nullable);
            }
            change.changed.add(now);
        }
    }

    private void findNew() {
        Set<String> known = keys(change.renamed.values());
        names(columns.table.known.columns).stream()
                .filter(name -> !change.dropped.contains(name) && !change.renamed.containsKey(name))
                .forEach(name -> known.add(columns.key(name)));
        List<String> hidden = new ArrayList<>(columns.table.known.onceHidden);
        change.renamed.keySet().stream().filter(columns::isHidden).forEach(hidden::add);
        String policy = columns.following.onNewColumn;
        // A hidden column that has vanished may be among the new ones.
        boolean adds =
                policy == null
                        ? !columns.hidesAny()
                        : policy.equals("add")
                                && change.dropped.stream().noneMatch(columns::isHidden);
        for (String name : after) {
            String key = columns.key(name);
            Described column = live.get(key);
            if (known.contains(key) || column == null) {
                continue;
            }
            if (adds && !keys(hidden).contains(key) && isCopyable(column)) {
                change.added.add(column);
                needsCopy |=
                        alteration.fillsNewColumns
                                || !column.nullable
                                || wasThere.contains(key)
                                || keys(alteration.renames.values()).contains(key);
            } else {
                change.leftOut.add(column);
            }
        }
    }

    private boolean isCopyable(Described column) {
        return columns.type(column) != null
                && !(columns.table.isKeyless() && columns.type(column).isUnlogged())
                && Stream.of(
                                columns.table.originColumn,
                                columns.table.deletedAt,
                                columns.table.syncedAt)
                        .noneMatch(column.name::equalsIgnoreCase)
                && columns.table.columns.stream()
                        .noneMatch(
                                other ->
                                        other.target.equalsIgnoreCase(column.name)
                                                && !change.dropped.contains(other.name)
                                                && !movesOn(other));
    }

    boolean isRenamedInTheTarget(ColumnPlan column) {
        return columns.table.known.renamesInTarget
                && column.target.equalsIgnoreCase(column.name)
                && !column.name.equalsIgnoreCase(newName(column.name));
    }

    /** Whether a renamed column leaves its column of the target, even if the new one is there. */
    boolean movesOn(ColumnPlan column) {
        String to = newName(column.name);
        return isFreed(column)
                && columns.table.columns.stream()
                        .noneMatch(
                                other ->
                                        other.target.equalsIgnoreCase(to)
                                                && !change.dropped.contains(other.name)
                                                && !isFreed(other));
    }

    private boolean isFreed(ColumnPlan column) {
        return isRenamedInTheTarget(column)
                && !columns.isHidden(column.name)
                && !columns.isKey(column.name);
    }

    private Set<String> keys(Collection<String> names) {
        return names.stream().map(columns::key).collect(Collectors.toSet());
    }

    private static List<String> names(List<Described> columns) {
        return columns.stream().map(column -> column.name).collect(Collectors.toList());
    }
}
