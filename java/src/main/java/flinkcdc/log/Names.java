package flinkcdc.log;

import flinkcdc.plan.Described;
import flinkcdc.plan.Following;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A query names its columns, and the source may be ahead of the log. A hidden column may have one
 * of those names by now.
 */
public final class Names {
    private Names() {}

    /** Whether the names in the plan still stand for the columns that the log has them for. */
    public static boolean areAsLogged(
            Plan plan, Source source, Connection connection, TablePlan table, Progress progress)
            throws SQLException {
        if (!table.hidesAny()) {
            return true;
        }
        Progress.Table known = progress.tables.get(table.name);
        List<String> live = live(plan, source, connection, table);
        return live.isEmpty()
                || (known.layout != null
                        && known.alterations.isEmpty()
                        && live.equals(source.namesIn(known.layout, progress.position)));
    }

    /** For a backfill, which reads no log. */
    public static void requireHiddenInPlace(
            Plan plan, Source source, Connection connection, TablePlan table) throws SQLException {
        if (table.known != null) {
            suspects(plan, table, live(plan, source, connection, table))
                    .forEach(
                            (name, hidden) -> {
                                throw new IllegalStateException(
                                        "`"
                                                + table.name
                                                + "` is not copied. "
                                                + exposure(name, hidden));
                            });
        }
    }

    /** Empty if the table is not there. */
    public static List<String> live(
            Plan plan, Source source, Connection connection, TablePlan table) throws SQLException {
        return Described.all(
                        connection,
                        plan.following.source,
                        source.literal(table.home),
                        source.literal(table.bareName))
                .stream()
                .map(column -> column.name)
                .collect(Collectors.toList());
    }

    /**
     * Where nothing tells of renames: by a copied name, the hidden column that may have it now.
     * `suspects` in `pipelines/mirror/hidden_columns.py` has the same rule.
     */
    public static Map<String, String> suspects(Plan plan, TablePlan table, List<String> live) {
        Following.Catalog catalog = plan.following.source;
        List<String> was =
                table.known.columns.stream()
                        .map(column -> catalog.key(column.name))
                        .collect(Collectors.toList());
        List<String> now = live.stream().map(catalog::key).collect(Collectors.toList());
        now.retainAll(was);
        was.retainAll(now);
        Map<String, String> suspects = new TreeMap<>();
        for (String hidden : table.known.hidden) {
            // A renamed column keeps its place. One that has vanished may be anywhere.
            int place = was.indexOf(catalog.key(hidden));
            for (String name : place < 0 ? now : now.subList(place, place + 1)) {
                if (table.reveals(name) && !table.isKey(table.placeOf(name))) {
                    suspects.put(name, hidden);
                }
            }
        }
        return suspects;
    }

    /** `pipelines/mirror/hidden_columns.py` looks for these words. */
    public static String exposure(String name, String hidden) {
        return String.format(
                "Its hidden column `%s` may be called `%s` now, which is copied in the clear."
                        + " Declare what is to be hidden by the present names, and deploy",
                hidden, name);
    }
}
