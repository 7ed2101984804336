package flinkcdc.engines.mssql;

import flinkcdc.engines.ScriptedServer;
import flinkcdc.engines.Transcript;
import flinkcdc.log.Progress;
import flinkcdc.plan.Plan;
import flinkcdc.sql.Connections;
import io.debezium.util.HexConverter;
import java.math.BigInteger;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** SQL Server as the connector's classes see it: the tables that its capture job writes. */
final class CaptureJob extends ScriptedServer {
    private static final Pattern ALIAS = Pattern.compile("SPELLED\\(\\[(.*?)]\\) AS (\\w+)");

    final Plan plan = new Plan();

    /** The last entry of the time mapping, which need be no transaction's. */
    long end;

    /** Runs whenever a change table has been read. */
    Runnable meanwhile = () -> {};

    private final List<Capture> captures = new ArrayList<>();
    private final TreeSet<Long> commits = new TreeSet<>();
    private SqlServerSource source;
    private Transcript seen;

    final class Capture {
        String name;
        String table;
        List<String> columns;
        long start;
        private final List<Object[]> changes = new ArrayList<>();

        void add(long commit, int operation, Object... cells) {
            changes.add(new Object[] {commit, operation, cells});
            commits.add(commit);
            end = Math.max(end, commit);
        }
    }

    CaptureJob() {
        plan.name = "shop";
        plan.source = endpoint();
        plan.source.log = new HashMap<>();
        plan.source.log.put("schema", "dbo");
    }

    static String lsn(long number) {
        return String.format("%020x", number);
    }

    Capture capture(String table, long start, String... columns) {
        Capture capture = new Capture();
        capture.name = "dbo_" + table + "_" + captures.size();
        capture.table = table;
        capture.start = start;
        capture.columns = Arrays.asList(columns);
        captures.add(capture);
        return capture;
    }

    Progress at(long position) {
        return Transcript.progress(plan, lsn(1), lsn(position));
    }

    /** Until it has reached the end. */
    Transcript follow(Progress from, Transcript transcript) throws Exception {
        seen = transcript;
        seen.position = null;
        source = new SqlServerSource(plan, new Connections());
        source.follow(from, transcript);
        return transcript;
    }

    @Override
    protected Result answer(String sql, List<Object> parameters) throws SQLException {
        Result result = new Result();
        if (sql.contains("fn_cdc_get_max_lsn")) {
            if (lsn(end).equals(seen.position)) {
                source.close();
            }
            result.with(bytes(end));
        } else if (sql.contains("TOP (? + 1)")) {
            long last =
                    commits.tailSet(number(parameters.get(1))).stream()
                            .limit((Integer) parameters.get(0) + 1)
                            .reduce(0L, Math::max);
            result.with(last == 0 ? null : bytes(last));
        } else if (sql.contains("cdc.captured_columns")) {
            captures.forEach(
                    c -> c.columns.forEach(name -> result.with(captures.indexOf(c), name)));
        } else if (sql.contains("cdc.change_tables")) {
            captures.forEach(
                    c -> result.with("dbo", c.table, c.name, captures.indexOf(c), bytes(c.start)));
        } else {
            return changes(sql, parameters);
        }
        return result;
    }

    private Result changes(String sql, List<Object> parameters) throws SQLException {
        Capture capture =
                captures.stream()
                        .filter(c -> sql.contains("cdc.[" + c.name.replace("]", "]]") + "_CT]"))
                        .findFirst()
                        .orElseThrow(() -> new SQLException("Invalid object name: " + sql));
        List<String> names = new ArrayList<>(Arrays.asList("lsn", "seqval", "operation", "mask"));
        List<Integer> places = new ArrayList<>();
        for (Matcher alias = ALIAS.matcher(sql); alias.find(); ) {
            places.add(capture.columns.indexOf(alias.group(1)));
            names.add(alias.group(2));
        }
        names.add("age");
        Result result = new Result(names.toArray(new String[0]));
        for (Object[] change : capture.changes) {
            long commit = (Long) change[0];
            Object[] cells = (Object[]) change[2];
            if (commit <= number(parameters.get(0)) || commit > number(parameters.get(1))) {
                continue;
            }
            if (!sql.startsWith("SELECT token")) {
                List<Object> row =
                        new ArrayList<>(Arrays.asList(bytes(commit), bytes(1), change[1], null));
                places.forEach(place -> row.add(cells[place]));
                row.add(60);
                result.with(row.toArray());
            } else if (cells[1].equals(parameters.get(2))) {
                result.with(cells[0]);
            }
        }
        meanwhile.run();
        return result;
    }

    private static Object bytes(long lsn) {
        return HexConverter.convertFromHex(lsn(lsn));
    }

    private static long number(Object lsn) {
        return new BigInteger((byte[]) lsn).longValue();
    }
}
