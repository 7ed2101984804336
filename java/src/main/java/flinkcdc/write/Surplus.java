package flinkcdc.write;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What some changes come to in a table with no key: for each row, how many more or fewer there are
 * of it.
 */
public final class Surplus {
    private final Map<ByteBuffer, Count> counts = new LinkedHashMap<>();
    private long bytes;

    private static final class Count {
        Change row;
        long more;
    }

    public void add(Change change) {
        ByteBuffer key = change.key();
        Count count = counts.computeIfAbsent(key, first -> new Count());
        if (count.row == null) {
            count.row = change;
            bytes += 2 * change.bytes();
        }
        count.more += change.isDelete ? -1 : 1;
        if (count.more == 0) {
            forget(key);
        }
    }

    /** Those rows, by their {@link Change#likeness}. */
    public void forget(Set<List<Object>> rows) {
        for (Count count : new ArrayList<>(counts.values())) {
            if (rows.contains(count.row.likeness())) {
                forget(count.row.key());
            }
        }
    }

    private void forget(ByteBuffer key) {
        Count count = counts.remove(key);
        bytes -= count == null ? 0 : 2 * count.row.bytes();
    }

    /** On the heap. */
    public long bytes() {
        return bytes;
    }

    /** Leaves only the deletes. */
    public List<Change> takeInserts() {
        List<Change> inserts = new ArrayList<>();
        for (Iterator<Count> all = counts.values().iterator(); all.hasNext(); ) {
            Count count = all.next();
            if (count.more > 0) {
                inserts.addAll(
                        Collections.nCopies(
                                (int) count.more,
                                new Change(count.row.table, count.row.row, false)));
                bytes -= 2 * count.row.bytes();
                all.remove();
            }
        }
        return inserts;
    }

    /** How many of each. */
    public Map<Change, Long> deletes() {
        Map<Change, Long> deletes = new LinkedHashMap<>();
        counts.values().stream()
                .filter(count -> count.more < 0)
                .forEach(
                        count ->
                                deletes.put(
                                        new Change(count.row.table, count.row.row, true),
                                        -count.more));
        return deletes;
    }
}
