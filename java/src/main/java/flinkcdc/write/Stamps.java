package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.TablePlan;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.LinkedHashMap;
import java.util.Map;

/** The target's columns that say when a row was deleted, and when it was written. */
public final class Stamps {
    private static final DateTimeFormatter SPELLING =
            DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS");

    private Stamps() {}

    /** By column, the cells of a row that is written now. */
    public static Map<String, byte[]> ofAWrite(TablePlan table) {
        Map<String, byte[]> cells = new LinkedHashMap<>();
        if (table.deletedAt != null) {
            cells.put(table.deletedAt, null);
        }
        if (table.syncedAt != null) {
            cells.put(table.syncedAt, now().getBytes(UTF_8));
        }
        return cells;
    }

    static String now() {
        return SPELLING.format(LocalDateTime.now(ZoneOffset.UTC));
    }
}
