package flinkcdc.engines.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Sql;
import java.util.Arrays;

/** PostgreSQL's text for a value, which is the same in COPY and in the log, to and from a cell. */
final class Cells {
    private static final String ESCAPED = "bfnrtv";
    private static final String UNESCAPED = "\b\f\n\r\t\013";
    private static final byte[] TRUE = {'1'};
    private static final byte[] FALSE = {'0'};

    private Cells() {}

    static byte[] cell(Kind kind, byte[] text) {
        if (kind == Kind.BOOLEAN && text.length == 1 && (text[0] == 't' || text[0] == 'f')) {
            return text[0] == 't' ? TRUE : FALSE;
        }
        if (kind == Kind.BYTES && text.length >= 2 && text[0] == '\\') {
            byte[] bytes = new byte[text.length / 2 - 1];
            for (int at = 0; at < bytes.length; at++) {
                bytes[at] =
                        (byte)
                                ((Character.digit(text[2 * at + 2], 16) << 4)
                                        | Character.digit(text[2 * at + 3], 16));
            }
            return bytes;
        }
        return kind == Kind.INSTANT
                ? new String(text, UTF_8).replace("+00", "").getBytes(UTF_8)
                : text;
    }

    /** From a line of COPY's text format. */
    static byte[][] row(TablePlan table, byte[] line) {
        byte[][] row = new byte[table.columns.size()][];
        int at = 0;
        for (int place = 0; place < row.length; place++, at++) {
            int from = at;
            int to = at;
            boolean isNull = line[at] == '\\' && line[at + 1] == 'N';
            // Unescaped in place, which only ever shortens it.
            for (; line[at] != '\t' && line[at] != '\n'; at++) {
                byte each = line[at];
                if (each == '\\') {
                    each = line[++at];
                    int special = ESCAPED.indexOf(each);
                    each = special < 0 ? each : (byte) UNESCAPED.charAt(special);
                }
                line[to++] = each;
            }
            row[place] =
                    isNull
                            ? null
                            : cell(
                                    table.columns.get(place).kind,
                                    Arrays.copyOfRange(line, from, to));
        }
        return row;
    }

    /** In COPY's text format. */
    static void addField(Sql sql, Kind kind, byte[] cell) {
        if (cell == null) {
            sql.add("\\N");
        } else if (kind == Kind.BYTES) {
            sql.add("\\\\x").addHex(cell);
        } else {
            int from = 0;
            for (int at = 0; at < cell.length; at++) {
                byte each = cell[at];
                if (each == '\\' || each == '\n' || each == '\r' || each == '\t') {
                    sql.add(cell, from, at)
                            .add('\\')
                            .add(each == '\\' ? '\\' : ESCAPED.charAt(UNESCAPED.indexOf(each)));
                    from = at + 1;
                }
            }
            sql.add(cell, from, cell.length);
        }
    }
}
