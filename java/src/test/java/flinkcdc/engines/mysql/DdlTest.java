package flinkcdc.engines.mysql;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DdlTest {
    private static final String CREATE =
            "CREATE TABLE t (id INT UNSIGNED, `a``b` ENUM('x,y', 'it''s', 'c\\\\d'), name VARCHAR(9)) CHARSET latin1";
    private static final String COLUMNS = "id unsigned; a`b [x,y, it's, c\\d]; name latin1";

    private static String after(String statement) {
        List<String> names = Collections.singletonList("t");
        Map<String, Layout> created =
                Ddl.after(CREATE, "shop", "shop", Collections.emptyMap(), names, false);
        Layout layout = Ddl.after(statement, "shop", "shop", created, names, false).get("t");
        return layout == null
                ? null
                : layout.columns.stream()
                        .map(
                                column ->
                                        column.name
                                                + (column.unsigned ? " unsigned" : "")
                                                + (column.labels == null ? "" : " " + column.labels)
                                                + (column.charset == null
                                                        ? ""
                                                        : " " + column.charset))
                        .collect(Collectors.joining("; "));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "ALTER TABLE t ADD INDEX (name) | " + COLUMNS,
                "ALTER TABLE other.t DROP name | " + COLUMNS,
                "ALTER TABLE shop.t ADD n TEXT FIRST | n latin1; " + COLUMNS,
                "ALTER TABLE t DROP `a``b`, CHANGE id n BIGINT AFTER name | name latin1; n",
                "ALTER TABLE t RENAME COLUMN id TO n | n unsigned; a`b [x,y, it's, c\\d]; name latin1",
                "ALTER TABLE t MODIFY `a``b` SET('p,q ', 'r') | id unsigned; a`b [p,q, r]; name latin1",
                "DROP TABLE t |",
                "ALTER TABLE t FROBNICATE |",
            })
    void aLayoutFollows(String statement, String columns) {
        assertEquals(columns, after(statement));
    }

    @Test
    void onlyDdlThatNamesATableIsParsed() {
        assertTrue(Ddl.mayChange("/* note */ -- more\n alter  table `T` add n int", "t"));
        assertFalse(Ddl.mayChange("ALTER TABLE t_old ADD n INT", "t"));
        assertFalse(Ddl.mayChange("UPDATE t SET note = 'ALTER TABLE t'", "t"));
    }
}
