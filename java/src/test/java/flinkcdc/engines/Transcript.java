package flinkcdc.engines;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.log.Changes;
import flinkcdc.log.Progress;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.Plan;
import flinkcdc.plan.TablePlan;
import io.debezium.util.HexConverter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** What a source has passed on, a line for each call. */
public final class Transcript implements Changes {
    public final List<String> lines = new ArrayList<>();

    /** Each inserted or updated one. */
    public final List<List<String>> rows = new ArrayList<>();

    public String position;
    public long committedAt;

    /** A column is a name and a kind, as in "ID integer". The first is the key. */
    public static TablePlan table(Plan plan, String name, String... columns) {
        TablePlan table = new TablePlan();
        table.name = name;
        table.relation = "[dbo].[" + name + "]";
        table.columns = new ArrayList<>();
        table.keyPlaces = new int[] {0};
        for (String each : columns) {
            int space = each.lastIndexOf(' ');
            ColumnPlan column = new ColumnPlan();
            column.name = each.substring(0, space);
            column.kind = Kind.valueOf(each.substring(space + 1).toUpperCase(Locale.ROOT));
            column.select = "SPELLED([" + column.name + "])";
            table.columns.add(column);
        }
        plan.tables = plan.tables == null ? new ArrayList<>() : plan.tables;
        table.place = plan.tables.size();
        plan.tables.add(table);
        return table;
    }

    /** Of a job that began at one position with every table, and has got to another. */
    public static Progress progress(Plan plan, String since, String position) {
        Progress progress = new Progress();
        progress.position = position;
        for (TablePlan table : plan.tables) {
            progress.tables.computeIfAbsent(table.name, name -> new Progress.Table()).since = since;
        }
        return progress;
    }

    public static List<String> cells(TablePlan table, byte[][] row) {
        List<String> cells = new ArrayList<>();
        for (int at = 0; at < row.length; at++) {
            if (row[at] == null) {
                cells.add(null);
            } else if (table.columns.get(at).kind == Kind.BYTES) {
                cells.add(HexConverter.convertToHexString(row[at]));
            } else {
                cells.add(new String(row[at], UTF_8));
            }
        }
        return cells;
    }

    @Override
    public void committedAt(long epochMillis) {
        committedAt = epochMillis;
    }

    @Override
    public void insert(TablePlan table, byte[][] row) {
        rows.add(cells(table, row));
        lines.add("insert " + table.name + " " + cells(table, row));
    }

    @Override
    public void update(TablePlan table, byte[][] before, byte[][] after) {
        String key = cells(table, before).get(0);
        rows.add(cells(table, after));
        lines.add("update " + table.name + " " + key + " " + cells(table, after));
    }

    @Override
    public void delete(TablePlan table, byte[][] before) {
        lines.add("delete " + table.name + " " + cells(table, before).get(0));
    }

    @Override
    public void layout(TablePlan table, String layout) {
        lines.add("layout " + table.name);
    }

    @Override
    public void copyAgain(TablePlan table, String reason) {
        lines.add("copy " + table.name + " after " + reason);
    }

    @Override
    public void heartbeat(String token) {
        lines.add("heartbeat " + token);
    }

    @Override
    public void reached(String position) {
        this.position = position;
        lines.add("reached " + position);
    }
}
