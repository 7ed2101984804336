package flinkcdc.write;

import flinkcdc.log.Progress;
import flinkcdc.log.Progress.Cause;
import flinkcdc.log.Progress.HeldRow;
import flinkcdc.plan.Json;
import flinkcdc.plan.TablePlan;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/** The rows that one target transaction holds back, and those that it lets go. */
public final class Holds {
    public static final int MOST_IN_A_TABLE = 1000;

    private final Supplier<Progress> known;
    private final Shape shape;

    /** By table and key. Null lets a row go. */
    private final Map<String, Map<String, HeldRow>> changed = new HashMap<>();

    private final Set<String> overflowed = new HashSet<>();
    private final Set<String> incomplete = new HashSet<>();
    private HeldRow first;

    /** `known` is null for a backfill, which has nowhere to keep a row, and fails at the first. */
    public Holds(Supplier<Progress> known, Shape shape) {
        this.known = known;
        this.shape = shape;
    }

    /** Shapes the changes, and returns those that may be written. */
    public List<Change> admit(List<Change> changes) {
        List<Change> admitted = new ArrayList<>(changes.size());
        for (Change change : changes) {
            Refusal refusal = shape.apply(change);
            letGo(change);
            if (refusal == null) {
                admitted.add(change);
            } else if (!change.isDelete) {
                // The target cannot have a key that it cannot hold, so such a delete is done.
                hold(change, refusal);
            }
        }
        return admitted;
    }

    /** Null if it has held none. */
    public HeldRow first() {
        return first;
    }

    public void hold(Change change, Refusal refusal) {
        if (refusal.equals(Refusal.NOT_THERE)) {
            incomplete.add(change.table.name);
            return;
        }
        HeldRow row = new HeldRow();
        row.table = change.table.name;
        row.key = change.keyText();
        row.column = refusal.column;
        row.error = refusal.error;
        first = first == null ? row : first;
        if (known == null) {
            throw new IllegalStateException("The target cannot hold a row of " + row);
        }
        Map<String, HeldRow> rows =
                changed.computeIfAbsent(row.table, name -> new LinkedHashMap<>());
        String key = Json.write(row.key);
        if (rows.size() < 2 * MOST_IN_A_TABLE || rows.containsKey(key)) {
            rows.put(key, row);
        } else {
            overflowed.add(row.table);
        }
    }

    /** Whether a row of the table is held, or let go. */
    public boolean hasAny(TablePlan table) {
        return changed.containsKey(table.name);
    }

    public void addTo(Edit edit) {
        incomplete.forEach(
                name ->
                        edit.table(name)
                                .copyAgain(
                                        Cause.of(
                                                "a delete of a row that the target lacked", null)));
        changed.forEach(
                (name, rows) -> {
                    Progress.Table table = edit.table(name);
                    Map<String, HeldRow> held = table.held;
                    rows.forEach((key, row) -> held.compute(key, (same, before) -> row));
                    table.hasOverflowed |=
                            overflowed.contains(name) || held.size() > MOST_IN_A_TABLE;
                    new ArrayList<>(held.keySet())
                            .stream().skip(MOST_IN_A_TABLE).forEach(held::remove);
                    // Which the other rows were is not known.
                    if (table.hasOverflowed && held.isEmpty()) {
                        table.hasOverflowed = false;
                        table.copyAgain(Cause.of("the target refused too many of its rows", null));
                    }
                });
    }

    private void letGo(Change change) {
        String table = change.table.name;
        Map<String, HeldRow> held =
                known == null ? Collections.emptyMap() : known.get().tables.get(table).held;
        if (change.table.isKeyless() || (held.isEmpty() && !changed.containsKey(table))) {
            return;
        }
        String key = Json.write(change.keyText());
        if (held.containsKey(key)) {
            changed.computeIfAbsent(table, name -> new LinkedHashMap<>()).put(key, null);
        } else if (changed.containsKey(table)) {
            changed.get(table).remove(key);
        }
    }
}
