package flinkcdc.engines.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import flinkcdc.plan.Plans;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Sql;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class CellsTest {
    @Test
    void anyCellSurvivesCopysTextFormat() {
        Random chance = new Random(1);
        byte[] awkward = "\\N\t\n\r.xb0é".getBytes(UTF_8);
        for (String kind : Arrays.asList("text", "bytes")) {
            TablePlan table = Plans.of("'kind':'" + kind + "'", "t").tables.get(0);
            for (int round = 0; round < 500; round++) {
                byte[] cell = round == 0 ? null : new byte[chance.nextInt(5)];
                for (int at = 0; cell != null && at < cell.length; at++) {
                    cell[at] = awkward[chance.nextInt(awkward.length)];
                }
                Sql line = new Sql().add("1\t");
                Cells.addField(line, table.columns.get(1).kind, cell);
                assertArrayEquals(cell, Cells.row(table, line.add('\n').bytes())[1]);
            }
        }
    }
}
