package flinkcdc.log;

import flinkcdc.log.Progress.Cause;
import flinkcdc.plan.TablePlan;
import flinkcdc.write.Change;
import flinkcdc.write.Edit;
import flinkcdc.write.Holds;
import flinkcdc.write.Shape;
import flinkcdc.write.Writer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * Follows the cascades of one target transaction. It finds the children in the target, and reads
 * them again from the source. Where that cannot be done, their table is copied again.
 */
final class Cascades {
    /** Of the rows that one batch's cascades have reached. */
    static final int MOST_ROWS = 20_000;

    private final Writer writer;
    private final Holds holds;
    private final Shape shape;
    private final Present present;
    private final Supplier<Progress> progress;
    private final Map<String, String> toCopy = new HashMap<>();
    private final Set<String> stale = new HashSet<>();
    private final Set<List<Object>> takenWhole = new HashSet<>();
    private final Set<List<Object>> reached = new HashSet<>();

    Cascades(
            Writer writer, Holds holds, Shape shape, Present present, Supplier<Progress> progress) {
        this.writer = writer;
        this.holds = holds;
        this.shape = shape;
        this.present = present;
        this.progress = progress;
    }

    /** Once the batch's changes are written. */
    void follow(Batch batch) throws Exception {
        reached.clear();
        Deque<Cascade> due = new ArrayDeque<>(batch.cascades.values());
        while (!due.isEmpty()) {
            Cascade cascade = due.remove();
            List<Change> gone = new ArrayList<>();
            List<Change> children = rewriteChildren(cascade, gone);
            if (children == null) {
                takeWhole(cascade.key, cascade.effect);
            } else if (!cascade.key.onward.isEmpty()) {
                // A row that was deleted and has come back refers to another parent by now.
                batch.changes.stream()
                        .skip(cascade.after)
                        .filter(
                                change ->
                                        change.table.equals(cascade.key.table) && !change.isDelete)
                        .forEach(children::add);
                due.addAll(onward(cascade, children));
                if (cascade.effect != ForeignKey.Effect.DELETES && !gone.isEmpty()) {
                    // The cascade that has deleted them will not find them in the target.
                    due.addAll(
                            onward(
                                    new Cascade(
                                            cascade.key, ForeignKey.Effect.DELETES, cascade.after),
                                    gone));
                }
            }
        }
    }

    void addTo(Edit edit, String positionBefore) {
        toCopy.forEach((table, why) -> edit.table(table).copyAgain(Cause.of(why, positionBefore)));
        stale.forEach(table -> edit.table(table).leaveSweep());
    }

    /** The rows that it may have reached, of which the keys count. Null if they cannot be told. */
    private List<Change> rewriteChildren(Cascade cascade, List<Change> gone) throws Exception {
        TablePlan table = cascade.key.table;
        if (table == null
                || table.written == null
                || table.obstacle != null
                || cascade.parents == null) {
            return null;
        }
        int[] places = cascade.key.columns.stream().mapToInt(table::placeOf).toArray();
        // A row that comes to meet a filter is not in the target, to be found there.
        if (cascade.effect == ForeignKey.Effect.CHANGES
                && (table.filter != null || Arrays.stream(places).anyMatch(table::isKey))) {
            return null;
        }
        List<Change> there =
                writer.keysReferring(table, places, cascade.parents, MOST_ROWS - reached.size());
        if (there == null || there.isEmpty()) {
            return there;
        }
        there.forEach(shape::apply);
        List<List<String>> keys = there.stream().map(Change::keyText).collect(Collectors.toList());
        // These may be newer than the log, whose later changes end in the same state.
        List<Change> found = present.rows(table, keys);
        if (found == null) {
            return null;
        }
        List<Change> changes = holds.admit(found);
        gone.addAll(Change.deletesOf(table, keys, found));
        changes.addAll(holds.admit(gone));
        writer.apply(changes, holds::hold);
        return Change.deletesOf(table, keys, Collections.emptyList());
    }

    private List<Cascade> onward(Cascade earlier, List<Change> rows) {
        TablePlan table = earlier.key.table;
        Progress.Table known = progress.get().tables.get(table.name);
        boolean areAll =
                table.filter == null
                        && known.copied
                        && known.held.isEmpty()
                        && !holds.hasAny(table);
        List<Cascade> next = new ArrayList<>();
        for (ForeignKey key : earlier.key.onward) {
            Cascade cascade =
                    new Cascade(key, key.after(earlier.key, earlier.effect), earlier.after);
            int[] places = key.parentColumns.stream().mapToInt(table::placeOf).toArray();
            if (!areAll || !(rows.isEmpty() || Arrays.stream(places).allMatch(table::isKey))) {
                takeWhole(key, cascade.effect);
                continue;
            }
            for (Change row : rows) {
                if (reached.add(Arrays.asList(key, cascade.effect, row.key()))) {
                    cascade.parents.add(
                            Arrays.stream(places)
                                    .mapToObj(at -> row.row[at])
                                    .toArray(byte[][]::new));
                }
            }
            if (cascade.effect != ForeignKey.Effect.NONE && !cascade.parents.isEmpty()) {
                next.add(cascade);
            }
        }
        return next;
    }

    private void takeWhole(ForeignKey key, ForeignKey.Effect effect) {
        if (effect == ForeignKey.Effect.NONE || !takenWhole.add(Arrays.asList(key, effect))) {
            return;
        }
        if (key.table != null
                && key.table.written == null
                && !key.table.isKeyless()
                && effect == ForeignKey.Effect.DELETES) {
            stale.add(key.table.name);
        } else if (key.table != null) {
            toCopy.putIfAbsent(key.table.name, "a cascade from `" + key.parent + "`");
        }
        key.onward.forEach(next -> takeWhole(next, next.after(key, effect)));
    }
}
