package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.TablePlan;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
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

    /** Only its key counts, and the source has to be asked for the rest. */
    public boolean isPartial;

    /** It was logged as an insert. */
    public boolean isNew;

    /** For a table with no key: the log's last position before it. */
    public String follows;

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

    /** Equal for equal keys of one table; where that has none, for equal rows. */
    public ByteBuffer key() {
        if (table.isKeyless()) {
            ByteBuffer all = ByteBuffer.allocate((int) bytes());
            for (byte[] cell : row) {
                all.putInt(cell == null ? -1 : cell.length).put(cell == null ? new byte[0] : cell);
            }
            return ByteBuffer.wrap(Arrays.copyOf(all.array(), all.position()));
        }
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

    /**
     * For a table with no key: equal for all rows that {@link Writer#clear} takes for this one,
     * whether the log or a query has spelled them.
     */
    public List<Object> likeness() {
        List<Object> values = new ArrayList<>();
        for (int at = 0; at < row.length; at++) {
            Kind kind = table.columns.get(at).writtenKind();
            values.add(row[at] == null || kind == Kind.JSON ? null : value(kind, row[at]));
        }
        return values;
    }

    private static Object value(Kind kind, byte[] cell) {
        if (kind == Kind.INTEGER
                || kind == Kind.DECIMAL
                || kind == Kind.FLOAT
                || kind == Kind.DOUBLE) {
            String text = new String(cell, UTF_8);
            try {
                // Adding makes zero of minus zero.
                return kind == Kind.FLOAT || kind == Kind.DOUBLE
                        ? Double.parseDouble(text) + 0.0
                        : new BigDecimal(text).stripTrailingZeros();
            } catch (NumberFormatException notFinite) {
                return text;
            }
        }
        return ByteBuffer.wrap(cell);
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
