package flinkcdc.engines.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.TablePlan;
import flinkcdc.sql.Sql;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.util.StringUtils;

/** The labels of an ENUM or a SET, of which the log has only the numbers. */
final class Labels {
    private static final Pattern LABEL = Pattern.compile("x'(\\p{XDigit}*)'|'((?:[^']++|'')*+)'");

    /** Leads a binary label that is no text. */
    private static final String IN_HEX = "\uFFFF";

    private final Catalog catalog;
    private final Map<List<Object>, String> found = new HashMap<>();

    Labels(Catalog catalog) {
        this.catalog = catalog;
    }

    /** Of a column's type, as the server describes it. */
    static List<String> parse(String type) {
        List<String> labels = new ArrayList<>();
        for (Matcher label = LABEL.matcher(type); label.find(); ) {
            labels.add(
                    label.group(1) != null
                            ? IN_HEX + label.group(1)
                            : unescape(label.group(2), '\''));
        }
        return labels;
    }

    /** What stands between a string's quotes. */
    static String unescape(String escaped, char quote) {
        StringBuilder text = new StringBuilder();
        for (int at = 0; at < escaped.length(); at++) {
            char each = escaped.charAt(at);
            if ((each == '\\' || each == quote) && at + 1 < escaped.length()) {
                char next = escaped.charAt(++at);
                int special = "0bnrtZ".indexOf(next);
                text.append(each == '\\' && special >= 0 ? "\0\b\n\r\t\032".charAt(special) : next);
            } else {
                text.append(each);
            }
        }
        return text.toString();
    }

    byte[] ofEnum(TablePlan table, Layout.Column column, int number) throws SQLException {
        return number == 0 ? new byte[0] : bytes(label(table, column, number - 1, false));
    }

    byte[] ofSet(TablePlan table, Layout.Column column, long bits) throws SQLException {
        Sql members = new Sql();
        for (long rest = bits; rest != 0; rest &= rest - 1) {
            if (rest != bits) {
                members.add(',');
            }
            members.add(bytes(label(table, column, Long.numberOfTrailingZeros(rest), true)));
        }
        return members.bytes();
    }

    private static byte[] bytes(String label) {
        return label.startsWith(IN_HEX)
                ? StringUtils.hexStringToByte(label.substring(1))
                : label.getBytes(UTF_8);
    }

    /**
     * MySQL describes an emoji as `?`, so only a row can show such a label. If no row has it any
     * more, the log is yet to bring the change that took it away. That would not do for a key, so
     * preflight refuses one with such a label.
     */
    private String label(TablePlan table, Layout.Column column, int place, boolean isSet)
            throws SQLException {
        if (place >= column.labels.size()) {
            throw new IllegalStateException(
                    String.format(
                            "`%s`.`%s` has a label that no DDL in the log has added. Run `flinkcdc resync`.",
                            table.name, column.name));
        }
        String described = column.labels.get(place);
        if (described.indexOf('?') < 0) {
            return described;
        }
        List<Object> key = Arrays.asList(column, place);
        if (!found.containsKey(key)) {
            catalog.awaitLogged();
            String name = MySqlSql.quote(column.name);
            String member =
                    String.format(
                            "SUBSTRING_INDEX(SUBSTRING_INDEX(%s, ',', BIT_COUNT(%s & ((1 << %d) - 1)) + 1), ',', -1)",
                            name, name, place);
            String condition =
                    isSet ? name + " & (1 << " + place + ")" : name + " = " + (place + 1);
            for (List<String> row :
                    catalog.rows(
                            "SELECT "
                                    + (isSet ? member : name)
                                    + " FROM "
                                    + table.relation
                                    + " WHERE "
                                    + condition
                                    + " LIMIT 1")) {
                // Otherwise the labels have been altered since.
                if (row.get(0).replaceAll("[^\\x{0}-\\x{FFFF}]", "?").equals(described)) {
                    found.put(key, row.get(0));
                }
            }
        }
        return found.getOrDefault(key, described);
    }
}
