package flinkcdc.engines.mysql;

import flinkcdc.log.Changes;
import flinkcdc.log.ForeignKey;
import flinkcdc.log.ForeignKey.Effect;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Watches the tables from which a foreign key cascades, whether or not they are mirrored. */
final class Parents {
    private static final Pattern OF_KEYS =
            Pattern.compile("(?is)\\b(REFERENCES|FOREIGN|CONSTRAINT|RENAME|CHANGE)\\b");

    private final Plan plan;
    private final Catalog catalog;
    private final Decoders decoders;
    private final Changes changes;

    private final Map<List<String>, Parent> parents = new HashMap<>();
    private final Map<Long, Parent> mapped = new HashMap<>();

    /** Gives null if the table's columns are not known as the log has them. */
    interface Decoders {
        RowDecoder of(TablePlan columns, TableMap map) throws SQLException;
    }

    private static final class Parent {
        List<ForeignKey> keys;
        byte[] map;
        final Map<ForeignKey, RowDecoder> decoders = new HashMap<>();
    }

    Parents(Plan plan, Catalog catalog, Decoders decoders, Changes changes) throws SQLException {
        this.plan = plan;
        this.catalog = catalog;
        this.decoders = decoders;
        this.changes = changes;

        readKeys();
    }

    /** `map` is the rest of the table's event. */
    void map(long id, String schema, String name, byte[] map) throws SQLException {
        Parent parent = parents.get(Arrays.asList(schema, name));
        mapped.put(id, parent);
        if (parent != null && !Arrays.equals(map, parent.map)) {
            for (ForeignKey key : parent.keys) {
                parent.decoders.put(
                        key,
                        decoders.of(
                                columnsOf(key),
                                new TableMap(new Event(map, 0, map.length), catalog.isMariaDb())));
            }
            // They may be known by the next time.
            parent.map = parent.decoders.containsValue(null) ? null : map;
        }
    }

    boolean has(String schema, String name) {
        return !parents.isEmpty() && parents.containsKey(Arrays.asList(schema, name));
    }

    boolean isChild(TablePlan table) {
        return parents.values().stream()
                .flatMap(parent -> parent.keys.stream())
                .anyMatch(key -> table.equals(key.table));
    }

    void endOfTransaction() {
        mapped.clear();
    }

    /** Unless `isDecided`, no query can see what the transaction has done. */
    void rows(RowsEvent event, boolean isDecided) throws SQLException {
        Parent parent = mapped.get(event.table);
        if (parent == null || event.before == null || !event.checksForeignKeys) {
            return;
        }
        for (ForeignKey key : parent.keys) {
            Effect effect = event.after == null ? key.onDelete : key.onUpdate;
            RowDecoder decoder = parent.decoders.get(key);
            if (effect == Effect.NONE
                    || (decoder != null && event.after != null && !decoder.hasAny(event.after))) {
                continue;
            }
            if (decoder == null || !decoder.isWhole(event.before)) {
                changes.cascade(key, effect, null);
                continue;
            }
            event.forEach(
                    decoder,
                    true,
                    (before, after) -> {
                        if (!Arrays.asList(before).contains(null)
                                && !Arrays.deepEquals(before, after)) {
                            changes.cascade(key, effect, isDecided ? before : null);
                        }
                    });
        }
    }

    /** After a statement that was logged as text, or DDL that may have moved a parent's columns. */
    void mayHaveCascaded(Predicate<ForeignKey> from) {
        parents.values().stream()
                .flatMap(parent -> parent.keys.stream())
                .filter(from)
                .forEach(
                        key -> {
                            changes.cascade(key, key.onDelete, null);
                            changes.cascade(key, key.onUpdate, null);
                        });
    }

    void afterDdl(String statement) throws SQLException {
        parents.values().forEach(parent -> parent.map = null);
        // Only a mirrored table's columns are followed. Another's were read as they are after this.
        mayHaveCascaded(
                key ->
                        plan.tableAt(key.parentHome, key.parent) == null
                                && Ddl.mayChange(statement, key.parent));
        if (OF_KEYS.matcher(statement).find()) {
            catalog.awaitLogged();
            readKeys();
        }
    }

    private void readKeys() throws SQLException {
        parents.clear();
        ForeignKeys.read(catalog, plan)
                .forEach(
                        (name, keys) ->
                                parents.computeIfAbsent(name, first -> new Parent()).keys = keys);
    }

    private static TablePlan columnsOf(ForeignKey key) {
        TablePlan table = new TablePlan();
        table.name = key.parent;
        table.home = key.parentHome;
        table.bareName = key.parent;
        table.relation = MySqlSql.quote(key.parentHome) + "." + MySqlSql.quote(key.parent);
        table.columns = new ArrayList<>();
        for (String name : key.parentColumns) {
            ColumnPlan column = new ColumnPlan();
            column.name = name;
            table.columns.add(column);
        }
        table.keyPlaces = IntStream.range(0, table.columns.size()).toArray();
        return table;
    }
}
