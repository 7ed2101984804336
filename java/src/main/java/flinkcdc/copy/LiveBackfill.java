package flinkcdc.copy;

import flinkcdc.log.Applier;
import flinkcdc.log.Source;
import flinkcdc.plan.Json;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * Rewrites the slices that a caller sends to the running job. One that a restart loses is sent
 * again.
 */
public final class LiveBackfill {
    private static final double IDLE_SECONDS = 0.02;

    private final Plan plan;
    private final Source source;
    private final Applier applier;
    private final Copies copies;
    private final Pace pace;
    private volatile Answer answer;

    /** `Slice` in `model/job_plan.py`. */
    public static final class Slice {
        public String id;
        public List<Plan.Piece> pieces;
        public int readers;
        public Double rowsPerSecond;
    }

    /** `SliceAnswer` there. */
    public static final class Answer {
        public String id;
        public boolean isDone;
        public String error;

        Answer(String id, boolean isDone, String error) {
            this.id = id;
            this.isDone = isDone;
            this.error = error;
        }
    }

    /** As {@link Copies.Crew}. */
    public interface Crew {
        void copy(List<Walk> walks, Pace pace, int readers) throws Exception;
    }

    public LiveBackfill(Plan plan, Source source, Applier applier, Copies copies, Pace pace) {
        this.plan = plan;
        this.source = source;
        this.applier = applier;
        this.copies = copies;
        this.pace = pace;
    }

    /** About the slice that it took last; null if it has taken none. */
    public Answer answer() {
        return answer;
    }

    /** Ends only with an exception. `inbox` gives null while it is empty. */
    public void run(Supplier<String> inbox, Crew crew) throws Exception {
        while (true) {
            String json = inbox.get();
            Slice slice = json == null ? null : Json.read(json, Slice.class);
            if (slice == null || (answer != null && answer.id.equals(slice.id))) {
                pace.rest(IDLE_SECONDS);
                continue;
            }
            answer = new Answer(slice.id, false, null);
            answer = new Answer(slice.id, true, rewrite(slice, crew));
        }
    }

    /** Returns why it could not, or null. */
    private String rewrite(Slice slice, Crew crew) throws Exception {
        Pace own = pace.at(slice.rowsPerSecond);
        List<Walk> walks = new ArrayList<>();
        for (Plan.Piece piece : slice.pieces) {
            TablePlan table = plan.table(piece.table);
            String error =
                    table.obstacle == null && table.isKeyless()
                            ? copies.copyWhole(table, own)
                            : table.obstacle;
            if (error != null) {
                return error;
            }
            if (!table.isKeyless()) {
                Walk walk = new Walk(source, table, piece.condition, null);
                walk.isAsked = true;
                walks.add(walk);
            }
        }
        applier.expectChunksOf(
                walks.stream().map(walk -> walk.table.name).collect(Collectors.toSet()));
        crew.copy(walks, own, walks.isEmpty() ? 0 : slice.readers);
        applier.expectChunksOf(Collections.emptySet());
        return walks.stream()
                .map(walk -> walk.obstacle)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }
}
