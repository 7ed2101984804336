package flinkcdc.plan;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;

/** A mirror's job, as `model/job_plan.py` describes it. It holds credentials. */
public final class Plan {
    public static final int VERSION = 1;

    public int version;
    public String name;
    public Map<String, String> config = Collections.emptyMap();
    public Endpoint source;
    public Endpoint target;
    public List<String> sinkSetup = Collections.emptyList();
    public List<String> sinkInserts = Collections.emptyList();
    public List<TablePlan> tables;
    public Following following;
    public List<Piece> pieces;
    public int readers = 1;
    public Double rowsPerSecond;
    public String hashKey = "";
    public String hashKeyFingerprint = "";
    public String start = "";
    public boolean restores;
    public List<String> added = Collections.emptyList();

    /** A part of a table, for a backfill to copy. */
    public static final class Piece {
        public String table;
        public String condition;
    }

    public static Plan parse(String json) {
        Plan plan = Json.read(json, Plan.class, VERSION);
        for (int place = 0; place < plan.tables.size(); place++) {
            TablePlan table = plan.tables.get(place);
            table.link(place);
            for (TablePlan.Index index : table.indexes) {
                index.columns =
                        table.columns.stream()
                                .collect(
                                        Collectors.toMap(
                                                column -> column.target, column -> column));
            }
            if (table.home == null && plan.source != null) {
                table.home =
                        plan.source.log.getOrDefault("schema", plan.source.log.get("database"));
                table.bareName = table.name;
            }
        }
        return plan;
    }

    public boolean isBackfill() {
        return pieces != null;
    }

    /**
     * Tells what was planned to be written of which tables, and nothing of how they are reached or
     * paced.
     */
    public String digest() {
        List<Object> written = new ArrayList<>();
        for (TablePlan table : tables) {
            written.add(
                    Arrays.asList(table.name, table.target, table.originColumn, table.keyPlaces));
            if (table.filter != null || table.deletedAt != null || table.syncedAt != null) {
                written.add(Arrays.asList(table.filter, table.deletedAt, table.syncedAt));
            }
            table.columns.forEach(
                    c -> written.add(Arrays.asList(c.name, c.target, c.kind, c.hashed, c.mask)));
        }
        written.add(hashKeyFingerprint);
        return UUID.nameUUIDFromBytes(Json.write(written).getBytes(UTF_8)).toString();
    }

    /** Null if it is not mirrored. */
    public TablePlan tableAt(String home, String bareName) {
        return tables.stream()
                .filter(table -> table.bareName.equals(bareName) && table.home.equals(home))
                .findFirst()
                .orElse(null);
    }

    /** Null if it is not mirrored. */
    public TablePlan table(String name) {
        return tables.stream().filter(table -> table.name.equals(name)).findFirst().orElse(null);
    }
}
