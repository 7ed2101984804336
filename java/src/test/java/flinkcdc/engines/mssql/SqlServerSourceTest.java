package flinkcdc.engines.mssql;

import static flinkcdc.engines.mssql.CaptureJob.lsn;
import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import flinkcdc.engines.ScriptedServer;
import flinkcdc.engines.Transcript;
import flinkcdc.log.Progress;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Connections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The connector's own catalog queries and change pointer run in each, over a scripted server. */
@Timeout(60)
class SqlServerSourceTest {
    private static final int DELETE = 1;
    private static final int INSERT = 2;
    private static final int OLD = 3;
    private static final int NEW = 4;

    private final CaptureJob server = new CaptureJob();
    private final TablePlan table =
            Transcript.table(server.plan, "a] b", "id integer", "unit price text");
    private final CaptureJob.Capture capture =
            server.capture("a] b", 5, "id", "left out", "unit price");
    private final Transcript seen = new Transcript();

    private List<String> follow(long position) throws Exception {
        return server.follow(server.at(position), seen).lines;
    }

    private void assertFails(long position, String message) {
        Throwable failure = assertThrows(IllegalStateException.class, () -> follow(position));
        assertTrue(failure.getMessage().contains(message), failure.getMessage());
        assertNull(seen.position);
    }

    @Test
    void changesAfterThePositionComeInWholeTransactionsAndThenTheirHeartbeats() throws Exception {
        Transcript.table(server.plan, "lines", "id integer");
        server.plan.source.log.put("heartbeat_table", "flinkcdc_heartbeat");
        CaptureJob.Capture heartbeats =
                server.capture("flinkcdc_heartbeat", 11, "token", "pipeline");
        capture.add(10, INSERT, "0", "x", "applied");
        capture.add(11, INSERT, "1", "x", "é");
        server.capture("lines", 5, "id").add(11, INSERT, "7");
        capture.add(12, OLD, "1", "x", null);
        capture.add(12, NEW, "1", "x", "");
        capture.add(13, DELETE, "0", "x", "applied");
        heartbeats.add(14, INSERT, "ours", "shop");
        heartbeats.add(15, INSERT, "theirs", "another");

        assertEquals(
                asList(
                        "insert a] b [1, é]",
                        "update a] b 1 [1, ]",
                        "delete a] b 0",
                        "insert lines [7]",
                        "heartbeat ours",
                        "reached " + lsn(15)),
                follow(10));
        assertTrue(seen.committedAt <= System.currentTimeMillis() - 60_000);
    }

    @Test
    void aBacklogComesInPartsAndAQuietLogMovesThePosition() throws Exception {
        for (long commit = 11; commit <= 1510; commit++) {
            capture.add(commit, INSERT, "" + commit, "x", "y");
        }
        server.end = 2000;

        List<String> lines = follow(10);

        assertEquals(1500, seen.rows.size());
        lines.removeIf(line -> line.startsWith("insert"));
        assertEquals(
                asList("reached " + lsn(1011), "reached " + lsn(1510), "reached " + lsn(2000)),
                lines);
    }

    @Test
    void aPositionThatTheCleanupHasPassedFailsTheJob() {
        capture.start = 11;
        capture.add(12, INSERT, "1", "x", "y");

        assertFails(10, "does not hold the changes since 00000000:00000000:000a of `a] b`");
    }

    @Test
    void aCleanupDuringTheReadFailsTheJob() {
        capture.add(12, INSERT, "1", "x", "y");
        server.meanwhile = () -> capture.start = 12;

        assertFails(10, "does not hold the changes since 00000000:00000000:000a of `a] b`");
    }

    @Test
    void aPositionFromBeforeARestoreFailsTheJob() {
        server.end = 9;

        assertFails(10, "past all that SQL Server has captured");
    }

    @Test
    void halfOfAnUpdateFailsTheJob() {
        capture.add(12, OLD, "1", "x", "y");
        capture.add(13, INSERT, "2", "x", "y");

        assertFails(10, "only half of an update");
    }

    @Test
    void aSecondCaptureInstanceTakesOverOnceItHasTheHistory() throws Exception {
        CaptureJob.Capture second = server.capture("a] b", 12, "unit price", "id");
        capture.add(11, INSERT, "1", "x", "first");
        capture.add(13, INSERT, "2", "x", "first");
        second.add(13, INSERT, "second", "2");

        follow(10);
        follow(12);

        assertEquals(
                asList(asList("1", "first"), asList("2", "first"), asList("2", "second")),
                seen.rows);
    }

    @Test
    void anAddedTableIsFollowedFromWhereItWasAdded() throws Exception {
        Transcript.table(server.plan, "added", "id integer");
        CaptureJob.Capture added = server.capture("added", 20, "id");
        capture.add(11, INSERT, "1", "x", "y");
        added.add(21, INSERT, "copied");
        added.add(23, INSERT, "2");
        Progress from = server.at(10);
        from.tables.get("added").since = lsn(22);

        assertEquals(
                asList("insert a] b [1, y]", "insert added [2]", "reached " + lsn(23)),
                server.follow(from, seen).lines);
    }

    /** The server spells both by one expression, so no digit depends on the driver or on a zone. */
    @ParameterizedTest
    @EnumSource(Kind.class)
    void theLogAndTheCopierPassOnWhatTheServerHasSpelled(Kind kind) throws Exception {
        table.columns.get(1).kind = kind;
        String cell = kind == Kind.BYTES ? "00ff" : "0001-01-01 23:59:59.9999999 😀";
        Object value = kind == Kind.BYTES ? new byte[] {0, -1} : cell;
        capture.add(11, INSERT, "1", "x", value);
        capture.add(11, INSERT, "2", "x", null);
        ScriptedServer rows =
                new ScriptedServer() {
                    @Override
                    protected Result answer(String sql, List<Object> parameters) {
                        return Result.of("1", value).with("2", null);
                    }
                };
        List<List<String>> copied = new ArrayList<>();

        follow(10);
        new SqlServerSource(server.plan, null)
                .read(
                        new Connections().open(rows.endpoint()),
                        "SELECT 1 FROM " + table.relation + " WHERE 1 = 1",
                        table,
                        row -> copied.add(Transcript.cells(table, row)));

        assertEquals(asList(asList("1", cell), asList("2", null)), seen.rows);
        assertEquals(seen.rows, copied);
        assertEquals(
                asList("SELECT 1 FROM [dbo].[a] b] WITH (READCOMMITTEDLOCK) WHERE 1 = 1"),
                rows.statements);
    }

    @Test
    void aFailedConversionQuotesNoValue() throws SQLException {
        ScriptedServer failing =
                new ScriptedServer() {
                    @Override
                    protected Result answer(String sql, List<Object> parameters)
                            throws SQLException {
                        throw new SQLException("Conversion failed for 'private'.", "S0001", 245);
                    }
                };
        Connection connection = new Connections().open(failing.endpoint());
        SqlServerSource source = new SqlServerSource(server.plan, null);
        String query = "SELECT 1 FROM " + table.relation;

        Throwable failure =
                assertThrows(
                        SQLException.class, () -> source.read(connection, query, table, row -> {}));

        assertEquals(
                "The source could not convert a value of `a] b` (its error 245).",
                failure.getMessage());
        assertNull(failure.getCause());
    }

    @Test
    void textIsWrittenAsALiteral() {
        SqlServerSource source = new SqlServerSource(server.plan, null);

        assertEquals("N'it''s é\\'", source.literal("it's é\\"));
        assertEquals("CAST(0x5c000a002d4e AS NVARCHAR(4000))", source.literal("\\\n中"));
    }
}
