package flinkcdc.engines.oracle;

import flinkcdc.engines.ScriptedServer;
import flinkcdc.engines.Transcript;
import flinkcdc.log.Progress;
import flinkcdc.plan.Plan;
import flinkcdc.sql.Connections;
import java.sql.SQLException;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;

/**
 * Oracle as the connector's mining loop sees it: one log file, with the records that a test adds.
 */
final class LogMiner extends ScriptedServer {
    static final String PLUGGABLE = "SHOP";
    private static final String[] COLUMNS =
            ("SCN OPERATION_CODE XID TABLE_NAME ROW_ID ROLLBACK STATUS INFO RS_ID SSN CSF SQL_REDO"
                            + " AGE SRC_CON_NAME")
                    .split(" ");

    final Plan plan = new Plan();
    final List<Entry> log = new ArrayList<>();
    long oldestScn = 1;

    /** Of the records, how many are written out at each round; then all are. */
    final List<Integer> writtenOut = new ArrayList<>();

    private OracleSource source;
    private int rounds;

    static final class Entry {
        long scn;
        int operation;
        String id;
        String table;
        String rowId;
        int undoes;
        int status;
        String info;
        String redo;
        String container = PLUGGABLE;
    }

    LogMiner() {
        plan.source = endpoint();
        plan.source.log = new HashMap<>();
        plan.source.log.put("url", plan.source.url);
        plan.source.log.put("schema", "APP");
    }

    /** The transaction's name is its slot. */
    Entry add(long scn, int operation, char transaction) {
        Entry entry = new Entry();
        entry.scn = scn;
        entry.operation = operation;
        entry.id = "0A000" + transaction + "00" + "01000000";
        log.add(entry);
        return entry;
    }

    Entry change(long scn, char transaction, String rowId, String redo) {
        Entry entry = add(scn, 1 + "idu".indexOf(redo.charAt(0)), transaction);
        entry.redo = redo.replace('`', '"');
        entry.table = entry.redo.split("\"", -1)[3];
        entry.rowId = rowId;
        return entry;
    }

    Entry commit(long scn, char transaction) {
        return add(scn, 7, transaction);
    }

    Transcript follow(String position) throws SQLException {
        return follow(Transcript.progress(plan, "0:1", position), new Transcript());
    }

    /** Until it has mined the whole log twice. */
    Transcript follow(Progress from, Transcript transcript) throws SQLException {
        rounds = 0;
        source = new OracleSource(plan, new Connections());
        source.follow(from, transcript);
        return transcript;
    }

    @Override
    protected Result answer(String sql, List<Object> parameters) {
        if (sql.contains("V$LOGMNR_CONTENTS")) {
            return mine(sql, (Long) parameters.get(0), (Long) parameters.get(1));
        } else if (sql.contains("BANNER_FULL")) {
            return Result.of(
                    "Oracle Database 19c Enterprise Edition - Production\nVersion 19.3.0.0.0");
        } else if (sql.contains("'CON_ID'")) {
            return Result.of(3, PLUGGABLE);
        } else if (sql.contains("MIN(FIRST_CHANGE#)")) {
            return Result.of(oldestScn);
        } else if (sql.contains("SUPPLEMENTAL_LOG_DATA")) {
            return Result.of("KEY", "YES");
        } else if (sql.contains("AS FILE_NAME")) {
            return Result.of(
                    "redo.log", oldestScn, null, "NO", "CURRENT", "ONLINE", 1, "NO", "NO", 1);
        } else if (sql.contains("SELECT SEQUENCE#")) {
            return Result.of(1);
        } else if (sql.contains("SYSTIMESTAMP")) {
            return Result.of(OffsetDateTime.now(ZoneOffset.UTC));
        } else if (sql.contains("CURRENT_SCN")) {
            return Result.of(10_000);
        }
        return new Result();
    }

    private Result mine(String sql, long after, long through) {
        int visible = rounds < writtenOut.size() ? writtenOut.get(rounds) : log.size();
        if (++rounds > writtenOut.size() + 2) {
            source.close();
        }
        Result result = new Result(COLUMNS);
        for (int at = 0; at < visible; at++) {
            Entry entry = log.get(at);
            boolean isAskedFor =
                    sql.matches(".*IN \\([\\d, ]*\\b" + entry.operation + "\\b.*")
                            && (entry.table == null || sql.contains("'" + entry.table + "'"));
            if (entry.scn > after && entry.scn <= through && isAskedFor) {
                addInParts(result, entry, " 0x" + at + " ");
            }
        }
        return result;
    }

    private static void addInParts(Result result, Entry entry, String place) {
        String rest = entry.redo;
        do {
            boolean goesOn = rest != null && rest.length() > 4000;
            result.with(
                    entry.scn,
                    entry.operation,
                    entry.id,
                    entry.table,
                    entry.rowId,
                    entry.undoes,
                    entry.status,
                    entry.info,
                    place,
                    0,
                    goesOn ? 1 : 0,
                    goesOn ? rest.substring(0, 4000) : rest,
                    60,
                    entry.container);
            rest = goesOn ? rest.substring(4000) : null;
        } while (rest != null);
    }
}
