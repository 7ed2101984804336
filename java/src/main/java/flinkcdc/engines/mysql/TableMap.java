package flinkcdc.engines.mysql;

import static flinkcdc.engines.mysql.ColumnTypes.BIT;
import static flinkcdc.engines.mysql.ColumnTypes.BLOB;
import static flinkcdc.engines.mysql.ColumnTypes.DATETIME;
import static flinkcdc.engines.mysql.ColumnTypes.DECIMAL;
import static flinkcdc.engines.mysql.ColumnTypes.DOUBLE;
import static flinkcdc.engines.mysql.ColumnTypes.FLOAT;
import static flinkcdc.engines.mysql.ColumnTypes.GEOMETRY;
import static flinkcdc.engines.mysql.ColumnTypes.JSON;
import static flinkcdc.engines.mysql.ColumnTypes.STRING;
import static flinkcdc.engines.mysql.ColumnTypes.TIME;
import static flinkcdc.engines.mysql.ColumnTypes.TIMESTAMP;
import static flinkcdc.engines.mysql.ColumnTypes.VARCHAR;

import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * What the log says of a table's columns before each statement's rows. It has neither names nor
 * labels.
 */
final class TableMap {
    static final int BINARY = 63;

    private static final int DEFAULT_CHARSET = 2;
    private static final int COLUMN_CHARSET = 3;

    final boolean isOfMariaDb;
    final int[] types;

    /** A length, a size of the length, or digits, as the type has it. */
    final int[] sizes;

    /** 0 where there is none, before MySQL 8, and in MariaDB. */
    final int[] collations;

    /** From the event, after the table's name. */
    TableMap(Event event, boolean isOfMariaDb) {
        this.isOfMariaDb = isOfMariaDb;
        int count = event.packed();
        types = new int[count];
        sizes = new int[count];
        collations = new int[count];
        Arrays.setAll(types, at -> event.next());
        Event details = event.part(event.packed());
        for (int at = 0; at < count; at++) {
            readSize(at, details);
        }
        event.skip((count + 7) / 8);
        int[] texts =
                IntStream.range(0, count)
                        .filter(
                                at ->
                                        types[at] == STRING
                                                || types[at] == VARCHAR
                                                || types[at] == BLOB)
                        .toArray();
        // MariaDB counts its columns and numbers its collations otherwise.
        while (!isOfMariaDb && event.left() > 0) {
            int field = event.next();
            Event value = event.part(event.packed());
            if (field == COLUMN_CHARSET) {
                IntStream.of(texts).forEach(at -> collations[at] = value.packed());
            } else if (field == DEFAULT_CHARSET) {
                int usual = value.packed();
                IntStream.of(texts).forEach(at -> collations[at] = usual);
                while (value.left() > 0) {
                    collations[texts[value.packed()]] = value.packed();
                }
            }
        }
    }

    private void readSize(int at, Event details) {
        switch (types[at]) {
            case FLOAT:
            case DOUBLE:
            case BLOB:
            case JSON:
            case GEOMETRY:
            case TIMESTAMP:
            case DATETIME:
            case TIME:
                sizes[at] = details.next();
                break;
            case VARCHAR:
            case DECIMAL:
            case BIT:
                sizes[at] = (int) details.number(2);
                break;
            case STRING:
                // The real type, with the length's two highest bits inverted in it.
                int real = details.next();
                types[at] = real | 0x30;
                sizes[at] = details.next() | ((~real & 0x30) << 4);
                break;
            default:
                break;
        }
    }
}
