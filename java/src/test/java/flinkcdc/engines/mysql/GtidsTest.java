package flinkcdc.engines.mysql;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.BitSet;
import java.util.Random;
import org.junit.jupiter.api.Test;

class GtidsTest {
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
