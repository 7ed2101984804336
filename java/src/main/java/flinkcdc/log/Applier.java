package flinkcdc.log;

import flinkcdc.log.Progress.Cause;
import flinkcdc.write.Holds;
import flinkcdc.write.Recorder;
import flinkcdc.write.Shape;
import flinkcdc.write.Writer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.Lock;
import java.util.function.Predicate;

/** Writes the log's changes in their order, and commits only where a source transaction ends. */
public final class Applier {
    private static final int HEARTBEATS_KEPT = 200;

    private final Backlog backlog;
    private final Recorder recorder;
    private final Lock apartFromCopies;
    private final Shape shape;
    private final Present present;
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
        boolean isLocked = false;
        Batch batch;
        try {
            do {
                batch = backlog.take();
                writer.keepInTouch();
                if (!isLocked && meetsACopy(batch)) {
                    apartFromCopies.lockInterruptibly();
                    isLocked = true;
                }
                writer.apply(holds.admit(batch.changes), holds::hold);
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
                        edit.moveTo(position);
                        layouts.forEach((table, layout) -> edit.table(table).layout = layout);
                        holds.addTo(edit);
                    });
        } finally {
            if (isLocked) {
                apartFromCopies.unlock();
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

    /** A log that leaves DDL out may have passed some that is told only now. */
    private String wholeThrough() {
        String known = backlog.columnsKnownAt();
        String position = recorder.progress().position;
        return known != null && positions.compare(known, position) < 0 ? known : position;
    }

    /** A held row is read again as a chunk is. */
    private boolean meetsACopy(Batch batch) {
        Map<String, Progress.Table> tables = recorder.progress().tables;
        Predicate<Progress.Table> isRead = table -> !table.copied || !table.held.isEmpty();
        return batch.cascades.isEmpty()
                ? batch.changes.stream()
                        .map(change -> tables.get(change.table.name))
                        .anyMatch(isRead)
                : tables.values().stream().anyMatch(isRead);
    }
}
