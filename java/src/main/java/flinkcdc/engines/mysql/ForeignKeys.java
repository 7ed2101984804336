package flinkcdc.engines.mysql;

import flinkcdc.log.ForeignKey;
import flinkcdc.log.ForeignKey.Effect;
import flinkcdc.plan.Plan;
import java.sql.SQLException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads the foreign keys of the mirrored databases that cascade into a mirrored table. */
final class ForeignKeys {
    private static final String QUERY =
            "SELECT table_name, constraint_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name, table_schema"
                    + " FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND table_schema IN ";

    private ForeignKeys() {}

    /** By the parent's database and name. */
    static Map<List<String>, List<ForeignKey>> read(Catalog catalog, Plan plan)
            throws SQLException {
        Map<List<String>, ForeignKey> all = new LinkedHashMap<>();

        for (List<String> row :
                catalog.rows(
                        QUERY
                                + MySqlSql.listed(plan.tables.stream().map(table -> table.home))
                                + " ORDER BY ordinal_position")) {
            ForeignKey key =
                    all.computeIfAbsent(
                            Arrays.asList(row.get(6), row.get(0), row.get(1)),
                            first -> new ForeignKey());
            key.childHome = row.get(6);
            key.child = row.get(0);
            key.name = row.get(1);
            key.columns.add(row.get(2).toLowerCase(Locale.ROOT));
            key.parentHome = row.get(3);
            key.parent = row.get(4);
            key.parentColumns.add(row.get(5).toLowerCase(Locale.ROOT));
            key.table = plan.tableAt(key.childHome, key.child);
        }
        Map<List<String>, List<ForeignKey>> byChild =
                all.values().stream()
                        .collect(
                                Collectors.groupingBy(
                                        key -> Arrays.asList(key.childHome, key.child)));
        Map<List<String>, List<ForeignKey>> byParent = new HashMap<>();
        Deque<List<String>> children =
                plan.tables.stream()
                        .map(table -> Arrays.asList(table.home, table.bareName))
                        .collect(Collectors.toCollection(ArrayDeque::new));
        while (!children.isEmpty()) {
            List<ForeignKey> keys = byChild.remove(children.peek());
            String definition = keys == null ? null : definition(catalog, children.peek());
            children.remove();
            for (ForeignKey key : keys == null ? Collections.<ForeignKey>emptyList() : keys) {
                setEffects(key, definition);
                if (key.onDelete != Effect.NONE || key.onUpdate != Effect.NONE) {
                    List<String> parent = Arrays.asList(key.parentHome, key.parent);
                    byParent.computeIfAbsent(parent, first -> new ArrayList<>()).add(key);
                    children.add(parent);
                }
            }
        }
        byParent.values().stream()
                .flatMap(List::stream)
                .forEach(
                        key ->
                                key.onward.addAll(
                                        byParent.getOrDefault(
                                                Arrays.asList(key.childHome, key.child),
                                                Collections.emptyList())));
        return byParent;
    }

    /** information_schema hides the rules from a user who may only read. Empty if this does too. */
    private static String definition(Catalog catalog, List<String> table) throws SQLException {
        try {
            return catalog.rows(
                            "SHOW CREATE TABLE "
                                    + MySqlSql.quote(table.get(0))
                                    + "."
                                    + MySqlSql.quote(table.get(1)))
                    .get(0)
                    .get(1);
        } catch (SQLException error) {
            if (String.valueOf(error.getSQLState()).startsWith("42")) {
                return "";
            }
            throw error;
        }
    }

    /** A rule that cannot be seen is taken to cascade, which only costs time. */
    private static void setEffects(ForeignKey key, String definition) {
        Matcher line =
                Pattern.compile(
                                "(?m)^\\s*CONSTRAINT [`\"]?"
                                        + Pattern.quote(key.name)
                                        + "[`\"]? FOREIGN KEY .*\\)([A-Z ]*),?$")
                        .matcher(definition);
        String rules = line.find() ? line.group(1) : "ON DELETE CASCADE ON UPDATE CASCADE";
        key.onDelete =
                rules.contains("ON DELETE CASCADE")
                        ? Effect.DELETES
                        : rules.contains("ON DELETE SET") ? Effect.CHANGES : Effect.NONE;
        key.onUpdate =
                rules.contains("ON UPDATE CASCADE") || rules.contains("ON UPDATE SET")
                        ? Effect.CHANGES
                        : Effect.NONE;
    }
}
