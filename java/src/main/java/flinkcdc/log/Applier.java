package flinkcdc.log;

import flinkcdc.log.Progress.Cause;
import flinkcdc.write.Change;
import flinkcdc.write.Holds;
import flinkcdc.write.Recorder;
import flinkcdc.write.Shape;
import flinkcdc.write.Writer;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/** Writes the log's changes in their order, and commits only where a source transaction ends. */
public final class Applier {
    private static final int HEARTBEATS_KEPT = 200;

    private final Backlog backlog;
    private final Recorder recorder;
    private final Lock apartFromCopies;
    private final Shape shape;
    private final Present present;
    private final Lock inTransaction = new ReentrantLock(true);
    private volatile Set<String> rewritten = Collections.emptySet();
    private volatile Consumer<Change> listener = change -> {};
    private final Comparator<String> positions;
    private volatile List<String> heartbeats = Collections.emptyList();

    public Applier(
            Backlog backlog,
            Recorder recorder,
            Lock apartFromCopies,
            Shape shape,
            Present present,
            Comparator<String> positions) {
        this.positions = positions;
        this.present = present;
        this.backlog = backlog;
        this.recorder = recorder;
        this.apartFromCopies = apartFromCopies;
        this.shape = shape;
    }

    /** The newest that have been written past. */
    public List<String> heartbeats() {
        return heartbeats;
    }

    /** Some other thread's work. */
    public interface Work {
        void run() throws SQLException;
    }

    /** Runs it while the log's writer has nothing uncommitted. */
    public void betweenTransactions(Work work) throws SQLException, InterruptedException {
        inTransaction.lockInterruptibly();
        try {
            work.run();
        } finally {
            inTransaction.unlock();
        }
    }

    /** Chunks of these tables may be written from now on, though they are copied. */
    public void expectChunksOf(Set<String> tables) throws SQLException, InterruptedException {
        betweenTransactions(() -> rewritten = tables);
    }

    /**
     * It gets the changes of the tables that have no key and are not copied, which are not written.
     */
    public void divertTo(Consumer<Change> listener) {
        this.listener = listener;
    }

    /** Ends only with an exception. */
    public void run(Writer writer) throws Exception {
        while (true) {
            transaction(writer);
        }
    }

    private void transaction(Writer writer) throws Exception {
        Map<String, String> layouts = new HashMap<>();
        Map<String, String> toCopy = new HashMap<>();
        Map<String, Alteration> alterations = new HashMap<>();
        List<String> passed = new ArrayList<>();
        Holds holds = new Holds(recorder::progress, shape);
        Cascades cascades = new Cascades(writer, holds, shape, present, recorder::progress);
        Set<String> diverted = new HashSet<>();
        boolean hasBegun = false;
        boolean isLocked = false;
        Batch batch;
        try {
            do {
                batch = backlog.take();
                writer.keepInTouch();
                if (!hasBegun && !batch.isEmpty()) {
                    inTransaction.lockInterruptibly();
                    hasBegun = true;
                }
                if (!isLocked && meetsACopy(batch)) {
                    apartFromCopies.lockInterruptibly();
                    isLocked = true;
                }
                List<Change> changes = holds.admit(present.completed(batch.changes, toCopy));
                changes.removeIf(change -> isDiverted(change, diverted));
                writer.apply(changes, holds::hold);
                cascades.follow(batch);
                alterations.putAll(batch.alterations);
                layouts.putAll(batch.layouts);
                batch.toCopy.forEach(toCopy::putIfAbsent);
                passed.addAll(batch.heartbeats);
            } while (batch.position == null);
            String position = batch.position;
            recorder.commit(
                    writer,
                    edit -> {
                        String before = wholeThrough();
                        toCopy.forEach(
                                (table, why) -> edit.table(table).copyAgain(Cause.of(why, before)));
                        cascades.addTo(edit, before);
                        alterations.forEach(
                                (table, alteration) -> {
                                    alteration.follows = before;
                                    edit.table(table).expect(alteration);
                                });
                        // So that the position is recorded, and they are not counted twice.
                        diverted.forEach(edit::table);
                        edit.moveTo(position);
                        layouts.forEach((table, layout) -> edit.table(table).layout = layout);
                        holds.addTo(edit);
                    });
        } finally {
            if (isLocked) {
                apartFromCopies.unlock();
            }
            if (hasBegun) {
                inTransaction.unlock();
            }
        }
        if (!alterations.isEmpty()) {
            throw new Replan();
        }
        backlog.committed(batch);
        if (!passed.isEmpty()) {
            passed.addAll(0, heartbeats);
            heartbeats =
                    new ArrayList<>(
                            passed.subList(
                                    Math.max(passed.size() - HEARTBEATS_KEPT, 0), passed.size()));
        }
    }

    private boolean isDiverted(Change change, Set<String> diverted) {
        if (!change.table.isKeyless() || recorder.progress().tables.get(change.table.name).copied) {
            return false;
        }
        diverted.add(change.table.name);
        listener.accept(change);
        return true;
    }

    /** A log that leaves DDL out may have passed some that is told only now. */
    private String wholeThrough() {
        String known = backlog.columnsKnownAt();
        String position = recorder.progress().position;
        return known != null && positions.compare(known, position) < 0 ? known : position;
    }

    private boolean meetsACopy(Batch batch) {
        return batch.cascades.isEmpty()
                ? batch.changes.stream()
                        .anyMatch(change -> !change.table.isKeyless() && isRead(change.table.name))
                : recorder.progress().tables.keySet().stream().anyMatch(this::isRead);
    }

    /** A held row is read again as a chunk is. */
    private boolean isRead(String name) {
        Progress.Table table = recorder.progress().tables.get(name);
        return !table.copied || !table.held.isEmpty() || rewritten.contains(name);
    }
}
