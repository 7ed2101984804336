package flinkcdc.follow;

import flinkcdc.log.Alteration;
import flinkcdc.log.Names;
import flinkcdc.log.Progress;
import flinkcdc.log.Progress.Cause;
import flinkcdc.log.Source;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import flinkcdc.write.Recorder;
import flinkcdc.write.Writer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Changes of columns, for a target behind a connector. Its plan stays as it is, and reads columns
 * by name. So a table is held once a hidden column has a name that is copied.
 */
public final class Unfollowed {
    private final Plan plan;
    private final Source source;
    private final Connections connections;
    private final Recorder recorder;

    public Unfollowed(Plan plan, Source source, Connections connections, Recorder recorder) {
        this.plan = plan;
        this.source = source;
        this.connections = connections;
        this.recorder = recorder;
    }

    /** Before any other thread uses the plan. */
    public void catchUp(Writer writer) throws SQLException {
        for (TablePlan table : plan.tables) {
            Progress.Table progress = recorder.progress().tables.get(table.name);
            Map<String, String> moved = movedHidden(table, progress);
            moved.forEach(
                    (name, hidden) -> {
                        if (table.reveals(name)) {
                            table.obstacle = Names.exposure(name, hidden);
                        }
                    });
            if (!progress.alterations.isEmpty() || progress.movedHidden != null) {
                recorder.commit(writer, edit -> record(table, moved, edit.table(table.name)));
            }
        }
    }

    private static void record(
            TablePlan table, Map<String, String> moved, Progress.Table progress) {
        for (Alteration alteration : progress.alterations) {
            if (bringsValues(table, alteration)) {
                Cause cause =
                        Cause.of("DDL that brings one of its columns back", alteration.follows);
                if (table.filter == null && alteration.after != null) {
                    progress.rewrite(cause);
                } else {
                    progress.copyAgain(cause);
                }
            }
        }
        if (table.obstacle != null) {
            progress.copyAgain(Cause.of("a hidden column had taken a copied one's name", null));
        }
        progress.alterations = Collections.emptyList();
        progress.movedHidden = moved.isEmpty() ? null : moved;
    }

    private static boolean bringsValues(TablePlan table, Alteration alteration) {
        return alteration.after == null
                || alteration.after.stream()
                        .filter(
                                name ->
                                        alteration.before.stream()
                                                .noneMatch(name::equalsIgnoreCase))
                        .anyMatch(name -> table.placeOf(name) >= 0);
    }

    private Map<String, String> movedHidden(TablePlan table, Progress.Table progress)
            throws SQLException {
        Map<String, String> moved = new TreeMap<>();
        if (table.known == null) {
            return moved;
        }
        if (progress.movedHidden != null) {
            moved.putAll(progress.movedHidden);
        }
        // Whoever has edited either name in the declaration has decided what is hidden now.
        moved.values().retainAll(table.known.hidden);
        table.known.hidden.forEach(name -> moved.remove(key(name)));
        for (Alteration alteration : progress.alterations) {
            rename(table, moved, alteration.renames);
            if (alteration.after == null) {
                Names.suspects(plan, table, liveNames(table)).forEach(moved::putIfAbsent);
            }
        }
        return moved;
    }

    /** A statement's renames happen all at once. */
    private void rename(TablePlan table, Map<String, String> moved, Map<String, String> renames) {
        Map<String, String> before = new TreeMap<>(moved);
        table.known.hidden.forEach(name -> before.putIfAbsent(key(name), name));
        renames.keySet().forEach(name -> moved.remove(key(name)));
        renames.forEach((name, to) -> moved.compute(key(to), (same, was) -> before.get(key(name))));
    }

    private List<String> liveNames(TablePlan table) throws SQLException {
        try (Connection connection = connections.open(plan.source)) {
            source.awaitDdl(connection, table);
            return Names.live(plan, source, connection, table);
        }
    }

    private String key(String name) {
        return plan.following.source.key(name);
    }
}
