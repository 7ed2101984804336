package flinkcdc.copy;

import flinkcdc.log.Progress;
import flinkcdc.log.Reader;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.write.Recorder;
import flinkcdc.write.Writer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** Copies a stream's tables: at first, and again whenever the log is not enough for one. */
public final class Copies {
    private static final double IDLE_SECONDS = 0.05;
    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final Plan plan;
    private final Source source;
    private final Supplier<Reader> target;
    private final Supplier<Writer> writers;
    private final Copier copier;
    private final KeylessCopier keyless;
    private final Recorder recorder;
    private final Pace pace;
    private final Map<String, String> obstacles = new ConcurrentHashMap<>();

    /** By table, that of a backfill. */
    private final Map<String, Pace> paces = new ConcurrentHashMap<>();

    private volatile List<Walk> walks = Collections.emptyList();

    /** Runs the work on each of the copier's threads, and returns once all have ended well. */
    public interface Crew {
        void copy(List<Walk> walks) throws Exception;
    }

    public Copies(
            Plan plan,
            Source source,
            Supplier<Reader> target,
            Supplier<Writer> writers,
            Copier copier,
            KeylessCopier keyless,
            Recorder recorder,
            Pace pace) {
        this.plan = plan;
        this.source = source;
        this.target = target;
        this.writers = writers;
        this.copier = copier;
        this.keyless = keyless;
        this.recorder = recorder;
        this.pace = pace;
    }

    /** By table, why it cannot be copied. */
    public Map<String, String> obstacles() {
        Map<String, String> all = new HashMap<>();
        obstacles.forEach(
                (name, said) -> {
                    Progress.Cause cause = recorder.progress().tables.get(name).cause;
                    all.put(
                            name,
                            "It has to be copied"
                                    + (cause == null ? "" : " again after " + cause.reason)
                                    + ", and the source says: "
                                    + said);
                });
        plan.tables.stream()
                .filter(table -> table.obstacle != null)
                .forEach(table -> all.put(table.name, table.obstacle));
        return all;
    }

    /** The tables whose copy waits for an earlier transaction. */
    public Set<String> awaitingWriters() {
        return walks.stream()
                .filter(Walk::awaitsWriters)
                .map(walk -> walk.table.name)
                .collect(Collectors.toSet());
    }

    /** Ends only with an exception. */
    public void run(Crew crew) throws Exception {
        long retriedAt = System.nanoTime();
        while (true) {
            boolean retries = System.nanoTime() - retriedAt > RETRY_NANOS;
            List<Walk> due = new ArrayList<>();
            for (TablePlan table : plan.tables) {
                if (!table.isKeyless() && isDue(table, retries) && isSwept(table)) {
                    due.add(new Walk(source, table, null, of(table).through));
                }
            }
            retriedAt = retries ? System.nanoTime() : retriedAt;
            walks = due;
            if (due.isEmpty()) {
                pace.rest(IDLE_SECONDS);
            } else {
                crew.copy(due);
            }
            due.stream()
                    .filter(walk -> walk.obstacle != null)
                    .forEach(walk -> obstacles.put(walk.table.name, walk.obstacle));
            for (TablePlan table : plan.tables) {
                if (table.isKeyless()) {
                    keepUp(table, retries);
                }
            }
        }
    }

    /** For a backfill of a table with no key. Returns why that has not made it right, or null. */
    String copyWhole(TablePlan table, Pace own) throws Exception {
        paces.put(table.name, own);
        try {
            keyless.copyAgain(table, "a backfill was asked for", writers);
            while (!of(table).copied && !obstacles().containsKey(table.name)) {
                pace.rest(IDLE_SECONDS);
            }
        } finally {
            paces.remove(table.name);
        }
        return of(table).copied
                ? of(table).held.values().stream()
                        .findFirst()
                        .map(row -> "The target cannot hold a row of " + row)
                        .orElse(null)
                : obstacles().get(table.name);
    }

    private boolean isDue(TablePlan table, boolean retries) {
        return !of(table).copied
                && table.obstacle == null
                && (retries || !obstacles.containsKey(table.name));
    }

    private void keepUp(TablePlan table, boolean retries) throws Exception {
        keyless.retryIfDue(table, writers);
        if (isDue(table, retries) && !keyless.rests(table)) {
            try (Writer writer = writers.get()) {
                copier.requireNames(table);
                obstacles.remove(table.name);
                keyless.copy(table, writer, paces.getOrDefault(table.name, pace));
            } catch (Obstacle missing) {
                obstacles.put(table.name, missing.getMessage());
            }
        }
    }

    private boolean isSwept(TablePlan table) throws Exception {
        try {
            if (obstacles.containsKey(table.name)) {
                copier.requireNames(table);
                obstacles.remove(table.name);
            }
            if (of(table).mustSweep) {
                sweep(table);
            }
            return true;
        } catch (Obstacle missing) {
            obstacles.put(table.name, missing.getMessage());
            return false;
        }
    }

    private void sweep(TablePlan table) throws Exception {
        copier.requireNames(table);
        try (Writer writer = writers.get()) {
            if (table.written != null) {
                copier.sweep(table, target.get(), writer);
            }
            recorder.commit(
                    writer,
                    edit -> {
                        Progress.Table progress = edit.table(table.name);
                        progress.mustSweep = false;
                        if (table.written == null) {
                            progress.leaveSweep();
                        }
                    });
        }
    }

    private Progress.Table of(TablePlan table) {
        return recorder.progress().tables.get(table.name);
    }
}
