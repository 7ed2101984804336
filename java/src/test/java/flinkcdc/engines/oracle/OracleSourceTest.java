package flinkcdc.engines.oracle;

import static java.util.Arrays.asList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import flinkcdc.engines.Transcript;
import flinkcdc.log.Progress;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The connector's own mining loop runs in each, over a scripted server. */
class OracleSourceTest {
    private final LogMiner oracle = new LogMiner();

    @BeforeEach
    void mirrorOneTable() {
        Transcript.table(oracle.plan, "T", "ID integer", "note text");
    }

    private static String insert(String table, int id) {
        return "insert into `APP`.`" + table + "`(`ID`,`note`) values ('" + id + "','new');";
    }

    private static String update(int id, String note) {
        return "update `APP`.`T` set `note` = '"
                + note
                + "' where `ID` = '"
                + id
                + "' and `note` = 'new';";
    }

    private static List<String> changes(Transcript transcript) {
        return transcript.lines.stream()
                .filter(line -> !line.startsWith("reached"))
                .collect(Collectors.toList());
    }

    @Test
    void transactionsComeWholeInTheOrderOfTheirCommits() throws SQLException {
        oracle.change(11, 'A', "r1", insert("T", 1));
        oracle.change(12, 'B', "r2", insert("T", 2));
        oracle.change(13, 'C', "r3", insert("T", 3));
        oracle.commit(14, 'B');
        oracle.change(
                15,
                'A',
                "r2",
                "update `APP`.`T` set `ID` = '4' where `ID` = '2' and `note` IS NULL;");
        oracle.change(16, 'A', "r1", "delete from `APP`.`T` where `ID` = '1' and `note` = 'new';");
        oracle.add(17, 36, 'C');
        oracle.commit(18, 'A');
        oracle.commit(25, 'D');

        Transcript seen = oracle.follow("9:10");

        assertEquals(
                asList(
                        "insert T [2, new]",
                        "reached 10:13",
                        "insert T [1, new]",
                        "update T 2 [4, null]",
                        "delete T 1",
                        "reached 10:17",
                        "reached 24:24"),
                seen.lines);
        assertTrue(seen.committedAt <= System.currentTimeMillis() - 60_000);
    }

    @Test
    void aRestartFromAnyPositionRepeatsNoPartOfATransactionAndMissesNone() throws SQLException {
        oracle.change(11, 'A', "r1", insert("T", 1));
        oracle.change(12, 'B', "r2", insert("T", 2));
        oracle.change(13, 'C', "r3", insert("T", 3));
        oracle.change(13, 'C', "r4", insert("T", 4));
        oracle.commit(14, 'C');
        oracle.commit(14, 'B');
        oracle.change(15, 'A', "r5", insert("T", 5));
        oracle.commit(16, 'A');
        List<String> all = changes(oracle.follow("9:10"));

        assertEquals(5, all.size());
        assertEquals("10:15", oracle.follow("9:10").position);
        assertEquals(all, changes(oracle.follow("10:13")));
        assertEquals(
                asList("insert T [1, new]", "insert T [5, new]"), changes(oracle.follow("10:15")));
    }

    @Test
    void anScnThatWasWrittenOutInPartsIsTakenOnce() throws SQLException {
        oracle.change(11, 'A', "r1", insert("T", 1));
        oracle.change(11, 'A', "r2", insert("T", 2));
        oracle.change(11, 'B', "r3", insert("T", 3));
        oracle.commit(12, 'A');
        oracle.commit(12, 'B');
        oracle.writtenOut.addAll(asList(0, 1, 4));

        assertEquals(
                asList(
                        "insert T [1, new]",
                        "insert T [2, new]",
                        "reached 10:11",
                        "insert T [3, new]",
                        "reached 10:11"),
                oracle.follow("9:10").lines);
    }

    @Test
    void anAddedTableIsMinedFromItsOwnOpenTransactions() throws SQLException {
        Transcript.table(oracle.plan, "ADDED", "ID integer", "note text");
        oracle.change(11, 'A', "r1", insert("ADDED", 1));
        oracle.change(12, 'B', "r2", insert("T", 2));
        oracle.commit(13, 'B');
        oracle.change(21, 'C', "r3", insert("T", 3));
        oracle.change(22, 'C', "r4", "update `APP`.`ADDED` set `note` = 'unlogged';");
        oracle.commit(23, 'C');
        oracle.commit(31, 'A');
        Progress from = Transcript.progress(oracle.plan, "0:1", "20:20");
        from.tables.get("ADDED").since = "10:30";

        assertEquals(
                asList("insert T [3, new]", "insert ADDED [1, new]"),
                changes(oracle.follow(from, new Transcript())));
    }

    @Test
    void aSavepointUndoesOnlyTheLastChangeOfItsRow() throws SQLException {
        oracle.change(11, 'A', "r1", insert("T", 1));
        oracle.change(12, 'A', "r1", update(1, "undone"));
        LogMiner.Entry undo = oracle.change(13, 'A', "r1", "update `APP`.`T` set `note` = 'new';");
        undo.undoes = 1;
        undo.id = undo.id.substring(0, 8) + "FFFFFFFF";
        oracle.commit(14, 'A');

        assertEquals(asList("insert T [1, new]"), changes(oracle.follow("9:10")));
    }

    @Test
    void oneDeleteUndoesAnInsertThatWasLoggedInTwoParts() throws SQLException {
        oracle.change(11, 'A', "r1", insert("T", 1));
        oracle.change(12, 'A', "AAAAAAAAAAAAAAAAAA", insert("T", 2));
        oracle.change(12, 'A', "r2", "update `APP`.`T` set `LOB` = 'x' where `ID` = '2';");
        oracle.change(13, 'A', "r2", "delete from `APP`.`T`;").undoes = 1;
        oracle.commit(14, 'A');

        assertEquals(asList("insert T [1, new]"), changes(oracle.follow("9:10")));
    }

    @Test
    void onlyItsOwnCommitEndsATransaction() throws SQLException {
        oracle.change(11, 'A', "r1", insert("T", 1));
        oracle.commit(12, 'A').container = "ANOTHER";
        oracle.change(13, 'B', "r2", insert("T", 2));
        LogMiner.Entry successor = oracle.commit(14, 'B');
        successor.id = successor.id.substring(0, 8) + "02000000";

        assertEquals(asList("reached 10:13"), oracle.follow("9:10").lines);
    }

    @Test
    void aTruncateDoesNotStopTheStream() throws SQLException {
        LogMiner.Entry truncate = oracle.add(11, 5, 'A');
        truncate.table = "T";
        truncate.redo = "truncate table T;";
        oracle.commit(12, 'A');
        oracle.change(13, 'B', "r1", insert("T", 1));
        oracle.commit(14, 'B');

        assertEquals(asList("insert T [1, new]"), changes(oracle.follow("9:10")));
    }

    @Test
    void aLongStatementComesWhole() throws SQLException {
        String note = String.join("", Collections.nCopies(10_000, "it''s, "));
        oracle.change(11, 'A', "r1", update(1, note));
        oracle.commit(12, 'A');

        assertEquals(
                asList("update T 1 [1, " + note.replace("''", "'") + "]"),
                changes(oracle.follow("9:10")));
    }

    @Test
    void columnsThatAreNotMirroredMayHoldAnything() throws SQLException {
        oracle.change(
                11,
                'A',
                "r1",
                "insert into `APP`.`T`(`ID`,`a, b`,`DOC`,`note`) values"
                        + " ('1',Unsupported Type,/* JSON */ EMPTY_BLOB(),NULL);");
        oracle.change(
                12, 'A', "r1", "update `APP`.`T` set `DOC` = HEXTORAW('ff') where `ID` = '1';");
        oracle.change(
                13,
                'A',
                "r1",
                "delete from `APP`.`T` a where a.`ID` = '1' and a.`a, b` = Unsupported Type;");
        oracle.commit(14, 'A');

        assertEquals(asList("insert T [1, null]", "delete T 1"), changes(oracle.follow("9:10")));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '~',
            value = {
                "update `APP`.`T` set `ID` = '2' where `ID` = '1';                  |3  |0|0|lacks `note`",
                "update `APP`.`T` set `note` = 'private';                           |3  |0|0|lacks `ID`",
                "insert into `APP`.`T`(`ID`,`note`) values ('private','x');         |1  |0|0|value of `ID`",
                "insert into `APP`.`T`(`ID`,`note`) values ('1',Unsupported Type);  |1  |0|0|value of `note`",
                "insert into `APP`.`T`(`ID`,`note`) values ('1','private's');       |1  |0|0|unknown form",
                "insert into `APP`.`T`(`COL 1`) values (HEXTORAW('private'));       |1  |2|0|altered since",
                "insert into `APP`.`T`(`ID`,`note`) values ('1','private');         |255|0|0|cannot show",
                "delete from `APP`.`T`;                                             |2  |0|1|undoes",
            })
    void aChangeThatCannotBeReadFailsTheJobAndQuotesNoValue(
            String redo, int operation, int status, int undoes, String why) {
        LogMiner.Entry entry = oracle.change(11, 'A', "r1", redo);
        entry.operation = operation;
        entry.status = status;
        entry.info = status == 0 ? null : "Dictionary Mismatch";
        entry.undoes = undoes;
        oracle.commit(12, 'A');
        Transcript seen = new Transcript();
        Progress from = Transcript.progress(oracle.plan, "0:1", "9:10");

        Throwable failure = assertThrows(RuntimeException.class, () -> oracle.follow(from, seen));

        assertTrue(failure.getMessage().contains("`T`"), failure.getMessage());
        assertTrue(failure.getMessage().contains(why), failure.getMessage());
        for (Throwable each = failure; each != null; each = each.getCause()) {
            assertFalse(each.getMessage().contains("private"), each.getMessage());
        }
        assertEquals(Collections.emptyList(), seen.lines);
    }

    @Test
    void aLogThatIsGoneOrHasAGapFailsTheJob() {
        oracle.add(30, 34, 'A');
        oracle.oldestScn = 20;

        Throwable gone = assertThrows(RuntimeException.class, () -> oracle.follow("9:25"));
        Throwable gap = assertThrows(RuntimeException.class, () -> oracle.follow("24:25"));

        assertTrue(
                gone.getMessage().contains("does not hold the changes since SCN 9"),
                gone.getMessage());
        assertTrue(
                gap.getMessage().contains("does not hold the changes since SCN 30"),
                gap.getMessage());
    }

    @Test
    void nothingIsWrittenAndTablesAreNamedInPlainLists() throws SQLException {
        for (int at = 0; at < 1000; at++) {
            Transcript.table(oracle.plan, "it's " + at, "ID integer");
        }

        oracle.follow("9:10");

        for (String sql : oracle.statements) {
            assertTrue(sql.matches("(?is)(SELECT|ALTER SESSION|BEGIN sys.dbms_logmnr\\.).*"), sql);
        }
        String mining = oracle.statements.get(oracle.statements.size() - 1);
        assertTrue(mining.contains("'it''s 998') OR TABLE_NAME IN ('it''s 999')"));
    }

    @ParameterizedTest
    @CsvSource(
            quoteCharacter = '~',
            value = {"it's,'it''s'", "~~,' '", "é'\\😀,UNISTR('\\00E9\\0027\\005C\\D83D\\DE00')"})
    void textIsWrittenAsALiteral(String text, String literal) {
        assertEquals(literal, new OracleSource(oracle.plan, null).literal(text));
    }
}
