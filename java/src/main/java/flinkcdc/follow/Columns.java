package flinkcdc.follow;

import flinkcdc.log.Followed;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.Described;
import flinkcdc.plan.Following;
import flinkcdc.plan.TablePlan;
import flinkcdc.plan.TablePlan.KeyColumn;
import flinkcdc.write.Dialect;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** One table's columns in the plan, by the names that the source has for them. */
final class Columns {
    final TablePlan table;
    final Following following;
    private final Dialect source;
    private final Dialect target;

    Columns(TablePlan table, Following following, Dialect source, Dialect target) {
        this.table = table;
        this.following = following;
        this.source = source;
        this.target = target;
    }

    String key(String name) {
        return following.source.key(name);
    }

    /** Null if the plan does not know it. */
    Described known(String name) {
        return table.known.columns.stream()
                .filter(column -> key(column.name).equals(key(name)))
                .findFirst()
                .orElse(null);
    }

    /** Null if it is not copied. */
    ColumnPlan copied(String name) {
        return table.columns.stream()
                .filter(column -> key(column.name).equals(key(name)))
                .findFirst()
                .orElse(null);
    }

    boolean isKey(String name) {
        return table.key.stream().anyMatch(part -> key(part.column).equals(key(name)));
    }

    /** Of a known one: whether it is left out, hashed or masked. */
    boolean isHidden(String name) {
        ColumnPlan column = copied(name);
        return column == null || column.hashed || column.mask != null;
    }

    boolean hidesAny() {
        return !table.known.onceHidden.isEmpty()
                || table.known.columns.stream().anyMatch(column -> isHidden(column.name));
    }

    Type type(Described column) {
        return Type.of(column, following.source);
    }

    /**
     * As `pipelines/mirror/followed.py` does to a revision. What the plan has already is passed
     * over.
     */
    void apply(Followed change) {
        for (String name : change.dropped) {
            if (known(name) != null) {
                noteIfHidden(name);
                table.columns.remove(copied(name));
                table.known.columns.remove(known(name));
            }
        }
        List<Runnable> atOnce = new ArrayList<>();
        change.renamed.forEach(
                (name, to) -> {
                    if (known(name) != null
                            && (known(to) == null || change.renamed.containsKey(known(to).name))) {
                        noteIfHidden(name);
                        atOnce.add(renaming(name, to, change.targets.get(to)));
                    }
                });
        atOnce.forEach(Runnable::run);
        for (Described column : change.changed) {
            if (known(column.name) != null) {
                table.known.columns.set(table.known.columns.indexOf(known(column.name)), column);
                if (copied(column.name) != null) {
                    type(column).applyTo(copied(column.name), source.quote(column.name));
                }
            }
        }
        change.leftOut.stream()
                .filter(column -> known(column.name) == null)
                .forEach(table.known.columns::add);
        change.added.stream()
                .filter(column -> known(column.name) == null)
                .forEach(column -> add(column, change.targets.get(column.name)));
        table.known.followed = change.number;
        table.link(table.place);
    }

    private void noteIfHidden(String name) {
        if (isHidden(name)) {
            table.known.onceHidden.add(name);
        }
    }

    private void add(Described column, String targetName) {
        ColumnPlan plan = new ColumnPlan();
        plan.name = column.name;
        plan.target = targetName;
        type(column).applyTo(plan, source.quote(column.name));
        table.known.columns.add(column);
        table.columns.add(plan);
    }

    private Runnable renaming(String name, String to, String targetName) {
        Described described = known(name);
        ColumnPlan column = copied(name);
        int part =
                IntStream.range(0, table.key.size())
                        .filter(at -> table.key.get(at).column.equals(described.name))
                        .findFirst()
                        .orElse(-1);
        return () -> {
            described.name = to;
            if (column != null) {
                rename(column, part < 0 ? null : table.key.get(part), to, source);
                column.target = targetName;
            }
            if (part >= 0 && table.written != null) {
                rename(
                        table.written.columns.get(part),
                        table.written.key.get(part),
                        targetName,
                        target);
            }
        };
    }

    private static void rename(ColumnPlan column, KeyColumn key, String to, Dialect dialect) {
        String was = dialect.quote(column.name);
        column.name = to;
        column.select = column.select.replace(was, dialect.quote(to));
        if (key != null) {
            key.column = to;
            key.quoted = dialect.quote(to);
            key.bound = key.bound.replace(was, key.quoted);
        }
    }
}
