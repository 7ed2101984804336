package flinkcdc.engines.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.sql.Sql;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Base64;

/** Prints MySQL's binary form of a JSON document as the server does. */
final class BinaryJson {
    private static final int SMALL_OBJECT = 0;
    private static final int LARGE_OBJECT = 1;
    private static final int SMALL_ARRAY = 2;
    private static final int LARGE_ARRAY = 3;
    private static final int LITERAL = 4;
    private static final int INT16 = 5;
    private static final int UINT16 = 6;
    private static final int INT32 = 7;
    private static final int UINT32 = 8;
    private static final int INT64 = 9;
    private static final int UINT64 = 10;
    private static final int DOUBLE = 11;
    private static final int STRING = 12;
    private static final int OPAQUE = 15;
    private static final String[] LITERALS = {"null", "true", "false"};

    private final ByteBuffer in;
    private final Sql out = new Sql();

    private BinaryJson(byte[] document) {
        in = ByteBuffer.wrap(document).order(ByteOrder.LITTLE_ENDIAN);
    }

    static byte[] print(byte[] document) {
        if (document.length == 0) {
            return LITERALS[0].getBytes(UTF_8);
        }
        BinaryJson json = new BinaryJson(document);
        json.value(document[0], 1);
        return json.out.bytes();
    }

    /** With the fewest digits that give it back, and never like an integer. */
    static String spell(double value) {
        if (value == 0) {
            return Double.toString(value);
        }
        BigDecimal digits = new BigDecimal(Double.toString(value)).stripTrailingZeros();
        // A long one may have a digit too many, or not the nearest. So may a tiny one.
        boolean isShortest = digits.precision() < 15 && Math.abs(value) >= Double.MIN_NORMAL;
        for (int precision = 1; !isShortest && precision <= 17; precision++) {
            BigDecimal rounded =
                    new BigDecimal(value).round(new MathContext(precision, RoundingMode.HALF_EVEN));
            if (Double.parseDouble(rounded.toString()) == value) {
                digits = rounded.stripTrailingZeros();
                break;
            }
        }
        int point = digits.precision() - digits.scale();
        if (point < -14 || (point > 15 && digits.scale() <= 0)) {
            return digits.movePointLeft(point - 1).stripTrailingZeros().toPlainString()
                    + "e"
                    + (point - 1);
        }
        return digits.toPlainString() + (digits.scale() <= 0 ? ".0" : "");
    }

    private void value(int type, int at) {
        switch (type) {
            case SMALL_OBJECT:
            case LARGE_OBJECT:
            case SMALL_ARRAY:
            case LARGE_ARRAY:
                container(
                        at,
                        type <= LARGE_OBJECT,
                        type == LARGE_OBJECT || type == LARGE_ARRAY ? 4 : 2);
                break;
            case STRING:
                byte[] text = counted(at);
                string(text, 0, text.length);
                break;
            case OPAQUE:
                out.add(opaque(in.get(at) & 0xFF, counted(at + 1)));
                break;
            default:
                out.add(scalar(type, at));
        }
    }

    private String scalar(int type, int at) {
        switch (type) {
            case LITERAL:
                return LITERALS[in.get(at)];
            case INT16:
                return Short.toString(in.getShort(at));
            case UINT16:
                return Integer.toString(unsigned(at, 2));
            case INT32:
                return Integer.toString(in.getInt(at));
            case UINT32:
                return Integer.toUnsignedString(in.getInt(at));
            case INT64:
                return Long.toString(in.getLong(at));
            case UINT64:
                return Long.toUnsignedString(in.getLong(at));
            case DOUBLE:
                return spell(in.getDouble(at));
            default:
                throw new IllegalStateException(
                        "The log has a JSON value of the unknown type " + type + ".");
        }
    }

    private void container(int start, boolean isObject, int word) {
        int count = unsigned(start, word);
        int keys = start + 2 * word;
        int values = keys + (isObject ? count * (word + 2) : 0);
        out.add(isObject ? '{' : '[');
        for (int number = 0; number < count; number++) {
            if (number > 0) {
                out.add(", ");
            }
            if (isObject) {
                int entry = keys + number * (word + 2);
                int key = start + unsigned(entry, word);
                string(in.array(), key, key + unsigned(entry + word, 2));
                out.add(": ");
            }
            int entry = values + number * (word + 1);
            int type = in.get(entry);
            boolean isInline = type >= LITERAL && type <= (word == 4 ? UINT32 : UINT16);
            value(type, isInline ? entry + 1 : start + unsigned(entry + 1, word));
        }
        out.add(isObject ? '}' : ']');
    }

    private void string(byte[] text, int from, int to) {
        out.add('"');
        for (int at = from; at < to; at++) {
            int escape = "\"\\\b\f\n\r\t".indexOf(text[at]);
            if (escape >= 0) {
                out.add('\\').add("\"\\bfnrt".charAt(escape));
            } else if (text[at] >= 0 && text[at] < ' ') {
                out.add("\\u00").addHex(new byte[] {text[at]});
            } else {
                out.add(text, at, at + 1);
            }
        }
        out.add('"');
    }

    /** A value of one of SQL's own types. */
    private static String opaque(int type, byte[] data) {
        if (type == ColumnTypes.DECIMAL) {
            return RowDecoder.decimal(data[0], data[1], Arrays.copyOfRange(data, 2, data.length));
        }
        if (type == ColumnTypes.DATE
                || type == ColumnTypes.OLD_DATETIME
                || type == ColumnTypes.OLD_TIMESTAMP
                || type == ColumnTypes.OLD_TIME) {
            long packed = ByteBuffer.wrap(data).order(ByteOrder.LITTLE_ENDIAN).getLong();
            String text =
                    new String(
                            type == ColumnTypes.OLD_TIME
                                    ? Times.packedTime(packed, 6)
                                    : Times.packedDateTime(packed, 6),
                            UTF_8);
            return '"' + (type == ColumnTypes.DATE ? text.substring(0, 10) : text) + '"';
        }
        return "\"base64:type"
                + type
                + ":"
                + Base64.getMimeEncoder(76, new byte[] {'\n'})
                        .encodeToString(data)
                        .replace("\n", "\\n")
                + '"';
    }

    /** The bytes after a length in groups of seven bits. */
    private byte[] counted(int start) {
        int at = start;
        int length = 0;
        for (int shift = 0; ; shift += 7) {
            byte group = in.get(at++);
            length |= (group & 0x7F) << shift;
            if (group >= 0) {
                return Arrays.copyOfRange(in.array(), at, at + length);
            }
        }
    }

    private int unsigned(int at, int bytes) {
        return bytes == 2 ? in.getShort(at) & 0xFFFF : in.getInt(at);
    }
}
