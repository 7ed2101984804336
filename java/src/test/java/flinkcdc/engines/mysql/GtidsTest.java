package flinkcdc.engines.mysql;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.BitSet;
import java.util.Random;
import org.junit.jupiter.api.Test;

class GtidsTest {
    @Test
    void aPositionMayEndWithASingleTransaction() {
        String server = "2fde9975-04b3-11f2-a9b1-02fc00000001";

        BinlogPosition position =
                BinlogPosition.parse("binlog.000004:197@" + server + "=" + server + ":1");

        assertEquals("binlog.000004", position.file);
        assertEquals(server + ":1", position.gtids);
    }

    @Test
    void holdsWhatWasAddedInAnyOrderAndReadsItsOwnSpelling() {
        Random chance = new Random(1);
        for (int round = 0; round < 200; round++) {
            Gtids gtids = new Gtids();
            BitSet numbers = new BitSet();
            for (int run = 0; run < 8; run++) {
                int first = 1 + chance.nextInt(40);
                int last = first + chance.nextInt(5);
                gtids.add("a", first, last);
                numbers.set(first, last + 1);
            }

            Gtids read = Gtids.parse(gtids + ",b:3");

            assertEquals(numbers.cardinality() + 1L, read.count());
            for (int number = 1; number < 50; number++) {
                assertEquals(numbers.get(number), read.has("a", number), gtids + " " + number);
            }
        }
    }
}
