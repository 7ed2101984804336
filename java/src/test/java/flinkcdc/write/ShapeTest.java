package flinkcdc.write;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;

import flinkcdc.plan.Plans;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShapeTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "'kind':'char' | \"a b  \" | a b",
                "'kind':'float' | 1.1 | 1.100000023841858",
                "'kind':'decimal','scale':2 | 1.2300 | 1.2300",
                "'kind':'decimal','digits':2 | -099.5 | -099.5",
                "'kind':'date','rules':['zero_date_is_null'] | 2020-00-01 |",
                "'kind':'datetime','rules':['zero_date_is_null','calendar'] | 0000-00-00 00:00:00 |",
                "'kind':'date','rules':['calendar'] | 2024-02-29 | 2024-02-29",
                "'kind':'text','mask':'***' | secret | ***",
                // RFC 4231, test case 2.
                "'kind':'text','hashed':true | what do ya want for nothing? | 5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
            })
    void aValueIsWrittenAs(String column, String value, String written) throws Exception {
        Change change =
                new Change(Plans.of(column, "t").tables.get(0), Plans.row("1", value), false);
        assertNull(new Shape("Jefe").apply(change));
        assertArrayEquals(Plans.row("1", written), change.row);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {
                "'kind':'decimal','scale':2 | 1.234",
                "'kind':'datetime','scale':0 | 2024-01-01 00:00:00.000100",
                "'kind':'decimal','digits':2 | 100",
                "'kind':'double','rules':['finite'] | -Infinity",
                "'kind':'date','rules':['calendar'] | 2023-02-29",
                "'kind':'date','rules':['calendar'] | 0044-03-15 BC",
                "'kind':'date','rules':['calendar'] | infinity",
            })
    void aValueThatWouldChangeIsRefusedByItsColumn(String column, String value) throws Exception {
        Refusal refusal =
                new Shape("")
                        .apply(
                                new Change(
                                        Plans.of(column, "t").tables.get(0),
                                        Plans.row("1", value),
                                        false));
        assertEquals("v", refusal.column);
        assertFalse(refusal.error.contains(value));
    }

    @Test
    void aDeleteCarriesNothingButItsKey() throws Exception {
        Change delete =
                new Change(
                        Plans.of("'kind':'text','hashed':true", "t").tables.get(0),
                        Plans.row("1", "clear"),
                        true);
        assertNull(new Shape("key").apply(delete));
        assertArrayEquals(Plans.row("1", null), delete.row);
    }
}
