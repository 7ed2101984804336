package flinkcdc.engines.mysql;

import static flinkcdc.engines.mysql.ColumnTypes.BIT;
import static flinkcdc.engines.mysql.ColumnTypes.BLOB;
import static flinkcdc.engines.mysql.ColumnTypes.DATE;
import static flinkcdc.engines.mysql.ColumnTypes.DATETIME;
import static flinkcdc.engines.mysql.ColumnTypes.DECIMAL;
import static flinkcdc.engines.mysql.ColumnTypes.DOUBLE;
import static flinkcdc.engines.mysql.ColumnTypes.ENUM;
import static flinkcdc.engines.mysql.ColumnTypes.FLOAT;
import static flinkcdc.engines.mysql.ColumnTypes.GEOMETRY;
import static flinkcdc.engines.mysql.ColumnTypes.INT24;
import static flinkcdc.engines.mysql.ColumnTypes.JSON;
import static flinkcdc.engines.mysql.ColumnTypes.LONG;
import static flinkcdc.engines.mysql.ColumnTypes.LONGLONG;
import static flinkcdc.engines.mysql.ColumnTypes.OLD_DATETIME;
import static flinkcdc.engines.mysql.ColumnTypes.OLD_TIME;
import static flinkcdc.engines.mysql.ColumnTypes.OLD_TIMESTAMP;
import static flinkcdc.engines.mysql.ColumnTypes.SET;
import static flinkcdc.engines.mysql.ColumnTypes.SHORT;
import static flinkcdc.engines.mysql.ColumnTypes.STRING;
import static flinkcdc.engines.mysql.ColumnTypes.TIME;
import static flinkcdc.engines.mysql.ColumnTypes.TIMESTAMP;
import static flinkcdc.engines.mysql.ColumnTypes.TINY;
import static flinkcdc.engines.mysql.ColumnTypes.VARCHAR;
import static flinkcdc.engines.mysql.ColumnTypes.YEAR;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.github.shyiko.mysql.binlog.event.deserialization.AbstractRowsEventDataDeserializer;
import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.TablePlan;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Turns the binary log's rows of one table into the text that the server would print. */
final class RowDecoder {
    private static final int[] DECIMAL_BYTES = {0, 1, 1, 2, 2, 3, 3, 4, 4};
    private static final int[] MICROS_A_UNIT = {0, 10_000, 100, 1};

    private final TablePlan table;
    private final TableMap map;
    private final Layout layout;
    private final Labels labels;

    /** For each of the log's columns, its place in the plan's row; -1 if it is not copied. */
    private final int[] places;

    private final List<UnaryOperator<byte[]>> toUtf8 = new ArrayList<>();

    RowDecoder(TablePlan table, TableMap map, Layout layout, Charsets charsets, Labels labels)
            throws SQLException {
        this.table = table;
        this.map = map;
        this.layout = layout;
        this.labels = labels;
        places = new int[map.types.length];
        Arrays.fill(places, -1);
        for (int at = 0; at < layout.columns.size(); at++) {
            Layout.Column column = layout.columns.get(at);
            places[at] = table.placeOf(column.name);
            String charset =
                    map.collations[at] == 0 ? column.charset : charsets.of(map.collations[at]);
            toUtf8.add(charsets.converter(charset));
        }
    }

    /** `present` are the columns that the image has. Any other cell is null. */
    byte[][] row(Event event, BitSet present, boolean keyOnly) throws SQLException {
        byte[][] row = new byte[table.columns.size()][];
        BitSet nulls = event.bits(present.cardinality());
        int number = 0;
        for (int at = 0; at < places.length; at++) {
            boolean isWanted = places[at] >= 0 && (!keyOnly || table.identifies(places[at]));
            if (present.get(at) && !nulls.get(number++)) {
                int size = size(event, at);
                if (isWanted) {
                    row[places[at]] = cell(event, at, size);
                } else {
                    event.skip(size);
                }
            }
        }
        return row;
    }

    /** Whether an image with these columns has all that are copied. */
    boolean isWhole(BitSet present) {
        return IntStream.range(0, places.length).allMatch(at -> places[at] < 0 || present.get(at));
    }

    boolean hasAny(BitSet present) {
        return present.stream().anyMatch(at -> places[at] >= 0);
    }

    /**
     * What a partial update has before its new row: options, and maybe a bit for each JSON column.
     */
    void skipOptions(Event event) {
        if ((event.packed() & 1) != 0) {
            event.skip(
                    ((int) IntStream.of(map.types).filter(type -> type == JSON).count() + 7) / 8);
        }
    }

    static String decimal(int precision, int scale, byte[] packed) {
        return AbstractRowsEventDataDeserializer.asBigDecimal(precision, scale, packed)
                .toPlainString();
    }

    /** Of the value that comes next. Where its length comes first, that is read. */
    private int size(Event event, int at) {
        int size = map.sizes[at];
        switch (map.types[at]) {
            case TINY:
            case YEAR:
                return 1;
            case SHORT:
                return 2;
            case INT24:
            case DATE:
            case OLD_TIME:
                return 3;
            case LONG:
            case FLOAT:
            case OLD_TIMESTAMP:
                return 4;
            case LONGLONG:
            case DOUBLE:
            case OLD_DATETIME:
                return 8;
            case TIME:
                return 3 + (size + 1) / 2;
            case TIMESTAMP:
                return 4 + (size + 1) / 2;
            case DATETIME:
                return 5 + (size + 1) / 2;
            case DECIMAL:
                return decimalBytes((size & 0xFF) - (size >> 8)) + decimalBytes(size >> 8);
            case BIT:
                return (size >> 8) + ((size & 0xFF) > 0 ? 1 : 0);
            case ENUM:
            case SET:
                return size;
            case VARCHAR:
            case STRING:
                return (int) event.number(size > 255 ? 2 : 1);
            case BLOB:
            case JSON:
            case GEOMETRY:
                return (int) event.number(size);
            default:
                throw new IllegalStateException(
                        String.format(
                                "`%s`.`%s` is of a type that the job cannot read in the log (%d).",
                                table.name, layout.columns.get(at).name, map.types[at]));
        }
    }

    private byte[] cell(Event event, int at, int size) throws SQLException {
        int detail = map.sizes[at];
        switch (map.types[at]) {
            case TINY:
            case SHORT:
            case INT24:
            case LONG:
            case LONGLONG:
                long number = event.number(size);
                int spare = 64 - 8 * size;
                return ascii(
                        layout.columns.get(at).unsigned
                                ? Long.toUnsignedString(number)
                                : Long.toString((number << spare) >> spare));
            case YEAR:
                int year = event.next();
                return ascii(Integer.toString(year == 0 ? 0 : 1900 + year));
            case BIT:
                return ascii(Long.toUnsignedString(event.bigEndian(size)));
            case FLOAT:
                return ascii(Double.toString(Float.intBitsToFloat((int) event.number(size))));
            case DOUBLE:
                return ascii(Double.toString(Double.longBitsToDouble(event.number(size))));
            case DECIMAL:
                return ascii(decimal(detail & 0xFF, detail >> 8, event.take(size)));
            case ENUM:
                return labels.ofEnum(table, layout.columns.get(at), (int) event.number(size));
            case SET:
                return labels.ofSet(table, layout.columns.get(at), event.number(size));
            case JSON:
                return BinaryJson.print(event.take(size));
            case GEOMETRY:
                return event.take(size);
            case STRING:
            case VARCHAR:
            case BLOB:
                UnaryOperator<byte[]> converter = toUtf8.get(at);
                byte[] bytes = event.take(size);
                if (table.columns.get(places[at]).kind == ColumnPlan.Kind.UUID) {
                    return ascii(Gtids.uuid(new Event(Arrays.copyOf(bytes, 16), 0, 16)));
                }
                if (converter != null) {
                    return converter.apply(bytes);
                }
                // The log leaves out the zeros at the end of a BINARY.
                return map.types[at] == STRING ? Arrays.copyOf(bytes, detail) : bytes;
            default:
                return time(event, map.types[at], detail);
        }
    }

    private static byte[] time(Event event, int type, int scale) {
        int fraction = (scale + 1) / 2;
        switch (type) {
            case DATE:
                int date = (int) event.number(3);
                return Times.date(date >> 9, (date >> 5) & 15, date & 31);
            case TIMESTAMP:
                return Times.timestamp(
                        event.bigEndian(4),
                        (int) event.bigEndian(fraction) * MICROS_A_UNIT[fraction],
                        scale);
            case DATETIME:
                long whole = event.bigEndian(5) - (1L << 39);
                return Times.packedDateTime(
                        (whole << 24) + event.bigEndian(fraction) * MICROS_A_UNIT[fraction], scale);
            case TIME:
                // One signed number, fraction and all.
                long time = event.bigEndian(3 + fraction) - (1L << (23 + 8 * fraction));
                long size = Math.abs(time);
                long packed =
                        ((size >> (8 * fraction)) << 24)
                                + (size & ((1L << (8 * fraction)) - 1)) * MICROS_A_UNIT[fraction];
                return Times.packedTime(time < 0 ? -packed : packed, scale);
            case OLD_TIMESTAMP:
                return Times.timestamp(event.number(4), 0, 0);
            case OLD_TIME:
                int signed = (int) event.number(3) << 8 >> 8;
                int digits = Math.abs(signed);
                return Times.time(
                        signed < 0, digits / 10_000, digits / 100 % 100, digits % 100, 0, 0);
            default:
                long all = event.number(8);
                int day = (int) (all / 1_000_000);
                int clock = (int) (all % 1_000_000);
                return Times.dateTime(
                        Times.date(day / 10_000, day / 100 % 100, day % 100),
                        clock / 10_000,
                        clock / 100 % 100,
                        clock % 100,
                        0,
                        0);
        }
    }

    private static int decimalBytes(int digits) {
        return digits / 9 * 4 + DECIMAL_BYTES[digits % 9];
    }

    private static byte[] ascii(String text) {
        return text.getBytes(ISO_8859_1);
    }
}
