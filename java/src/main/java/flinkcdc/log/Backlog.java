package flinkcdc.log;

import flinkcdc.plan.TablePlan;
import flinkcdc.write.Change;
import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;

/**
 * What the log's reader has read and its writer has not taken. The writer gets all that there is
 * whenever it is free, so batches are of one transaction when it keeps up, and large when it does
 * not.
 */
public final class Backlog implements Changes {
    private static final long ENOUGH_BYTES = 8 << 20;

    /** A larger transaction is written in parts, and committed whole. */
    private static final long MOST_BYTES = 2 * ENOUGH_BYTES;

    private static final long LONGEST_WAIT_MILLIS = 1000;

    private Batch filling = new Batch();
    private Batch ready;
    private Batch writing;
    private boolean writerWaits;
    private boolean isCut;
    private boolean isConnected;
    private boolean closed;
    private long committedAt;
    private int wholeChanges;
    private String reached;

    /** Those with no key that the open transaction has changed. */
    private final Set<TablePlan> keyless = new HashSet<>();

    private volatile String columnsKnownAt;

    @Override
    public synchronized void connected() {
        isConnected = true;
    }

    @Override
    public void committedAt(long epochMillis) {
        committedAt = epochMillis;
    }

    @Override
    public void insert(TablePlan table, byte[][] row) {
        Change change = new Change(table, row, false);
        change.isNew = true;
        change.isPartial = table.isReadAgain();
        add(change);
    }

    @Override
    public void update(TablePlan table, byte[][] before, byte[][] after) {
        update(table, before, after, table.isReadAgain());
    }

    @Override
    public void updateInPart(TablePlan table, byte[][] before, byte[][] after) {
        update(table, before, after, true);
    }

    private void update(TablePlan table, byte[][] before, byte[][] after, boolean isPartial) {
        boolean isMoved = table.isKeyless();
        for (int place : table.keyPlaces) {
            isMoved |= !Arrays.equals(before[place], after[place]);
        }
        if (isMoved) {
            delete(table, before);
        }
        Change change = new Change(table, after, false);
        change.isPartial = isPartial;
        add(change);
    }

    @Override
    public void delete(TablePlan table, byte[][] before) {
        add(new Change(table, before, true));
    }

    @Override
    public synchronized void layout(TablePlan table, String layout) {
        filling.position = null;
        filling.layouts.put(table.name, layout);
    }

    @Override
    public synchronized void copyAgain(TablePlan table, String reason) {
        filling.position = null;
        filling.toCopy.putIfAbsent(table.name, reason);
    }

    @Override
    public synchronized void cascade(ForeignKey key, ForeignKey.Effect effect, byte[][] parent) {
        filling.position = null;
        Cascade cascade =
                filling.cascades.computeIfAbsent(
                        Arrays.asList(key, effect),
                        first -> new Cascade(key, effect, filling.changes.size()));
        if (parent == null
                || cascade.parents == null
                || cascade.parents.size() > Cascades.MOST_ROWS) {
            cascade.parents = null;
        } else {
            cascade.parents.add(parent);
        }
    }

    @Override
    public synchronized void alter(TablePlan table, Alteration alteration) {
        filling.position = null;
        filling.alterations.put(table.name, alteration);
    }

    @Override
    public synchronized void rewind() {
        filling.changes.subList(wholeChanges, filling.changes.size()).clear();
        if (isCut) {
            keyless.forEach(table -> copyAgain(table, "a transaction that had to be read twice"));
        }
    }

    @Override
    public synchronized void columnsKnownAt(String position) {
        filling.columnsKnownAt = position;
        columnsKnownAt = columnsKnownAt == null ? position : columnsKnownAt;
    }

    /** It counts only once what was told before it is committed. */
    void committed(Batch batch) {
        if (batch.columnsKnownAt != null) {
            columnsKnownAt = batch.columnsKnownAt;
        }
    }

    /** Null if the log itself tells of them. */
    public String columnsKnownAt() {
        return columnsKnownAt;
    }

    @Override
    public synchronized void heartbeat(String token) {
        filling.position = null;
        filling.heartbeats.add(token);
    }

    @Override
    public synchronized void reached(String position) {
        filling.position = position;
        reached = position;
        keyless.clear();
        wholeChanges = filling.changes.size();
        if (writerWaits
                || !filling.alterations.isEmpty()
                || isCut
                || filling.bytes > ENOUGH_BYTES) {
            handOver();
        }
    }

    /**
     * When the source committed the oldest change that is not written yet, in milliseconds; or 0.
     */
    public synchronized long pendingSince() {
        return Stream.of(writing, ready, filling)
                .filter(batch -> batch != null && batch.committedAt > 0)
                .mapToLong(batch -> batch.committedAt)
                .findFirst()
                .orElse(0);
    }

    public synchronized void close() {
        closed = true;
        notifyAll();
    }

    /** Whether the reader has reached the source's log. */
    public synchronized boolean isConnected() {
        return isConnected;
    }

    /** After a second without any, an empty one that ends no transaction. */
    synchronized Batch take() {
        writing = null;
        if (ready == null && filling.position != null) {
            handOver();
        }
        if (ready == null) {
            writerWaits = true;
            await();
        }
        if (ready == null) {
            return new Batch();
        }
        writing = ready;
        ready = null;
        notifyAll();
        return writing;
    }

    private synchronized void add(Change change) {
        if (change.table.obstacle != null) {
            return;
        }
        for (int place : change.table.keyPlaces) {
            if (change.row[place] == null) {
                copyAgain(change.table, "a change that was logged without its key");
                return;
            }
        }
        if (change.table.isKeyless()) {
            change.follows = reached;
            keyless.add(change.table);
        }
        filling.position = null;
        filling.changes.add(change);
        filling.bytes += change.bytes();
        if (filling.committedAt == 0) {
            filling.committedAt = committedAt;
        }
        if (filling.bytes > MOST_BYTES) {
            handOver();
        }
    }

    private void handOver() {
        Batch batch = filling;
        filling = new Batch();
        wholeChanges = 0;
        isCut = batch.position == null;
        while (ready != null) {
            await();
        }
        ready = batch;
        writerWaits = false;
        notifyAll();
    }

    @SuppressWarnings("WaitNotInLoop") // Its callers look again.
    private void await() {
        try {
            if (!closed) {
                wait(LONGEST_WAIT_MILLIS);
                return;
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        throw new CancellationException();
    }
}
