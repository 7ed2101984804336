package flinkcdc.copy;

import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Dialect;
import flinkcdc.write.Recorder;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** Builds the target's indexes once its tables are copied, as they would slow the copy down. */
public final class Indexes {
    private static final double IDLE_SECONDS = 0.05;
    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(3);

    private final Plan plan;
    private final Connections connections;
    private final Recorder recorder;

    /** By table, why its last try failed; empty before the first. */
    private final Map<String, String> unbuilt = new ConcurrentHashMap<>();

    private final Map<String, Long> failedAt = new HashMap<>();

    public Indexes(Plan plan, Connections connections, Recorder recorder) {
        this.plan = plan;
        this.connections = connections;
        this.recorder = recorder;
        plan.tables.stream()
                .filter(table -> !table.indexes.isEmpty())
                .forEach(table -> unbuilt.put(table.name, ""));
    }

    public Map<String, String> unbuilt() {
        return new HashMap<>(unbuilt);
    }

    /** Returns once all are built. */
    public void build(Supplier<Dialect> dialects, Pace pace) {
        while (!unbuilt.isEmpty()) {
            Set<String> filling =
                    plan.tables.stream()
                            .filter(table -> !recorder.progress().tables.get(table.name).copied)
                            .map(table -> table.target)
                            .collect(Collectors.toSet());
            for (TablePlan table : plan.tables) {
                boolean rests =
                        failedAt.containsKey(table.name)
                                && System.nanoTime() - failedAt.get(table.name) < RETRY_NANOS;
                if (unbuilt.containsKey(table.name) && !filling.contains(table.target) && !rests) {
                    build(table, dialects.get());
                }
            }
            pace.rest(IDLE_SECONDS);
        }
    }

    private void build(TablePlan table, Dialect dialect) {
        try (Connection connection = connections.open(plan.target)) {
            connection.setNetworkTimeout(Runnable::run, 0);
            for (TablePlan.Index index : table.indexes) {
                dialect.buildIndex(connection, index);
            }
            unbuilt.remove(table.name);
        } catch (SQLException error) {
            unbuilt.put(table.name, "An index cannot be built: " + Obstacle.inWords(error));
            failedAt.put(table.name, System.nanoTime());
        }
    }
}
