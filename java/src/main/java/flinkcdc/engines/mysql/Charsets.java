package flinkcdc.engines.mysql;

import flinkcdc.sql.Sql;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.UnaryOperator;
import org.apache.flink.util.StringUtils;

/**
 * Converts text to UTF-8 as the source would. Java's tables differ from MySQL's, so the source is
 * asked, once for each character.
 */
final class Charsets {
    private static final int LONGEST = 4;
    private static final List<String> UTF8 = Arrays.asList("utf8mb4", "utf8mb3", "utf8");

    private final Catalog catalog;
    private final Map<Integer, String> byCollation = new HashMap<>();

    /** By character set, then by a character's bytes after a leading 1. */
    private final Map<String, Map<Long, byte[]>> characters = new HashMap<>();

    Charsets(Catalog catalog) {
        this.catalog = catalog;
    }

    String of(int collation) throws SQLException {
        if (byCollation.isEmpty()) {
            catalog.rows(
                            "SELECT id, character_set_name FROM information_schema.collations WHERE id IS NOT NULL")
                    .forEach(row -> byCollation.put(Integer.valueOf(row.get(0)), row.get(1)));
        }
        return byCollation.get(collation);
    }

    /** Null for bytes. */
    UnaryOperator<byte[]> converter(String charset) {
        if (charset == null || charset.equalsIgnoreCase("binary")) {
            return null;
        }
        return UTF8.contains(charset) ? UnaryOperator.identity() : text -> convert(charset, text);
    }

    private byte[] convert(String charset, byte[] text) {
        Map<Long, byte[]> known = characters.computeIfAbsent(charset, name -> new HashMap<>());
        Sql converted = new Sql();
        for (int at = 0; at < text.length; ) {
            int length = 0;
            byte[] character = null;
            // No character's bytes begin another's.
            for (long code = 1;
                    character == null && length < LONGEST && at + length < text.length;
                    length++) {
                code = (code << 8) | (text[at + length] & 0xFF);
                character = known.get(code);
            }
            if (character == null) {
                learn(charset, known, Arrays.copyOfRange(text, at, at + length));
            } else {
                converted.add(character);
                at += length;
            }
        }
        return converted.bytes();
    }

    /** The shortest start of these bytes that is a character. */
    private void learn(String charset, Map<Long, byte[]> known, byte[] bytes) {
        StringJoiner query = new StringJoiner(", ", "SELECT ", "");
        for (int length = 1; length <= bytes.length; length++) {
            String text =
                    "CONVERT("
                            + MySqlSql.bytes(Arrays.copyOf(bytes, length))
                            + " USING "
                            + MySqlSql.quote(charset)
                            + ")";
            query.add(
                    "IF(LENGTH("
                            + text
                            + ") = "
                            + length
                            + ", HEX(CONVERT("
                            + text
                            + " USING utf8mb4)), NULL)");
        }
        List<String> answers;
        try {
            answers = catalog.rows(query.toString()).get(0);
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
        long code = 1;
        for (int at = 0; at < bytes.length; at++) {
            code = (code << 8) | (bytes[at] & 0xFF);
            // Some character sets take a first byte for a text, and convert it to nothing.
            if (answers.get(at) != null && !answers.get(at).isEmpty()) {
                known.put(code, StringUtils.hexStringToByte(answers.get(at)));
                return;
            }
        }
        if (!charset.equals("ascii")) {
            throw new IllegalStateException(
                    "The log has text that is not valid in " + charset + ".");
        }
        // Such a column takes any byte, and the server prints this for it.
        known.put(0x100L | (bytes[0] & 0xFF), new byte[] {'?'});
    }
}
