package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.TablePlan;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.util.StringUtils;

/** A row to write, or one to delete, of which only the key's cells count. */
public final class Change {
    private static final int BYTES_AN_ARRAY = 24;

    public final TablePlan table;
    public final byte[][] row;
    public final boolean isDelete;

    public Change(TablePlan table, byte[][] row, boolean isDelete) {
        this.table = table;
        this.row = row;
        this.isDelete = isDelete;
    }

    /** Of those keys, as {@link #keyText} gives them, that no row has. */
    public static List<Change> deletesOf(
            TablePlan table, List<List<String>> keys, List<Change> rows) {
        Set<List<String>> gone = new LinkedHashSet<>(keys);
        rows.forEach(row -> gone.remove(row.keyText()));
        return gone.stream().map(key -> deleteOf(table, key)).collect(Collectors.toList());
    }

    private static Change deleteOf(TablePlan table, List<String> key) {
        byte[][] row = new byte[table.columns.size()][];
        for (int part = 0; part < key.size(); part++) {
            int place = table.keyPlaces[part];
            String text = key.get(part);
            row[place] =
                    isBytes(table, place)
                            ? StringUtils.hexStringToByte(text)
                            : text.getBytes(UTF_8);
        }
        return new Change(table, row, true);
    }

    /** About what it takes on the heap. */
    public long bytes() {
        long bytes = 2L * BYTES_AN_ARRAY;
        for (byte[] cell : row) {
            bytes += cell == null ? 4 : BYTES_AN_ARRAY + cell.length;
        }
        return bytes;
    }

    /** Equal for equal keys of one table. */
    public ByteBuffer key() {
        if (table.keyPlaces.length == 1) {
            return ByteBuffer.wrap(row[table.keyPlaces[0]]);
        }
        int size = 0;
        for (int place : table.keyPlaces) {
            size += Integer.BYTES + row[place].length;
        }
        ByteBuffer key = ByteBuffer.allocate(size);
        for (int place : table.keyPlaces) {
            key.putInt(row[place].length).put(row[place]);
        }
        return ByteBuffer.wrap(key.array());
    }

    /** With bytes in hexadecimal. */
    public List<String> keyText() {
        List<String> key = new ArrayList<>();
        for (int place : table.keyPlaces) {
            byte[] cell = row[place];
            key.add(
                    isBytes(table, place)
                            ? StringUtils.byteToHexString(cell)
                            : new String(cell, UTF_8));
        }
        return key;
    }

    private static boolean isBytes(TablePlan table, int place) {
        return table.columns.get(place).kind == Kind.BYTES;
    }
}
