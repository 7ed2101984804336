package flinkcdc.log;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import flinkcdc.plan.Plans;
import flinkcdc.plan.TablePlan;
import flinkcdc.write.Change;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class BacklogTest {
    private static final TablePlan TABLE = Plans.of("'kind':'text'", "t").tables.get(0);

    @Test
    void aChangedKeyIsADeleteAndAnInsert() {
        Backlog backlog = new Backlog();
        backlog.update(TABLE, Plans.row("1", "a"), Plans.row("1", "b"));
        backlog.update(TABLE, Plans.row("1", "b"), Plans.row("2", "b"));
        backlog.reached("9");
        assertEquals(
                "[[1], delete [1], [2]]",
                backlog.take().changes.stream()
                        .map(change -> (change.isDelete ? "delete " : "") + change.keyText())
                        .collect(Collectors.toList())
                        .toString());
    }

    @Test
    void batchesKeepTheOrderStaySmallAndHaveAPositionOnlyWhereATransactionEnds() {
        Backlog backlog = new Backlog();
        Random chance = new Random(1);
        int[] sizes = chance.ints(200, 0, 100).map(size -> size < 97 ? size / 20 : 400).toArray();
        int total = IntStream.of(sizes).sum();
        byte[] large = new byte[100_000];
        CompletableFuture<Void> reader =
                CompletableFuture.runAsync(
                        () -> {
                            int number = 0;
                            for (int size : sizes) {
                                for (int row = 0; row < size; row++) {
                                    backlog.insert(
                                            TABLE,
                                            new byte[][] {
                                                Integer.toString(number++).getBytes(UTF_8), large
                                            });
                                }
                                backlog.reached(Integer.toString(number));
                            }
                            backlog.reached("end");
                        });
        int taken = 0;
        int cut = 0;
        for (Batch batch = new Batch(); !"end".equals(batch.position); ) {
            batch = backlog.take();
            for (Change change : batch.changes) {
                assertEquals(Integer.toString(taken++), change.keyText().get(0));
            }
            assertTrue(batch.bytes < 17 << 20);
            assertTrue(
                    batch.position == null
                            || batch.position.equals("end")
                            || batch.position.equals(Integer.toString(taken)));
            cut += batch.position == null ? 1 : 0;
        }
        reader.join();
        assertEquals(total, taken);
        assertTrue(cut > 0);
    }
}
