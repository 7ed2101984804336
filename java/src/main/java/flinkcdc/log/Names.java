package flinkcdc.log;

import flinkcdc.plan.Described;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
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
        List<String> live =
                Described.all(
                                connection,
                                plan.following.source,
                                source.literal(table.home),
                                source.literal(table.bareName))
                        .stream()
                        .map(column -> column.name)
                        .collect(Collectors.toList());
        return live.isEmpty()
                || (known.layout != null
                        && known.alterations.isEmpty()
                        && live.equals(source.namesIn(known.layout, progress.position)));
    }
}
