package flinkcdc.engines.oracle;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.ColumnPlan.Kind;
import io.debezium.util.HexConverter;
import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Gives a value one spelling, whether LogMiner wrote it as SQL or a query as text. */
final class Values {
    private static final String STRING = "'((?:[^']++|'')*+)'";
    private static final Pattern TERM =
            Pattern.compile(
                    "(?:([A-Z_]+)\\()?" + STRING + "(?:, ?'[^']*')?\\)?(?: *\\|\\| *(?=.)|\\z)");
    private static final Pattern MOMENT =
            Pattern.compile(" ?(-?\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d)(?:\\.(\\d*))?");
    private static final Pattern ESCAPE = Pattern.compile("\\\\(\\\\|\\p{XDigit}{4})");

    private Values() {}

    /** From the log. */
    static byte[] cell(ColumnPlan column, String sql) {
        if (sql.equals("NULL")) {
            return null;
        }
        StringBuilder text = new StringBuilder();
        Matcher term = TERM.matcher(sql);
        int end = 0;
        do {
            if (!term.region(end, sql.length()).lookingAt()) {
                throw unreadable(column);
            }
            String function = term.group(1) == null ? "" : term.group(1);
            if (function.equals("HEXTORAW") != (column.kind == Kind.BYTES)) {
                throw unreadable(column);
            }
            text.append(argument(column, function, term.group(2).replace("''", "'")));
            end = term.end();
        } while (end < sql.length());
        try {
            return column.kind == Kind.BYTES
                    ? HexConverter.convertFromHex(text.toString())
                    : tidy(column, text.toString()).getBytes(UTF_8);
        } catch (IllegalArgumentException quotesTheValue) {
            throw unreadable(column);
        }
    }

    /** From either. */
    static String tidy(ColumnPlan column, String text) {
        try {
            switch (column.kind) {
                case INTEGER:
                case DECIMAL:
                    return new BigDecimal(text).stripTrailingZeros().toPlainString();
                case FLOAT:
                    return Double.toString(Float.parseFloat(floating(text)));
                case DOUBLE:
                    return Double.toString(Double.parseDouble(floating(text)));
                default:
                    return text;
            }
        } catch (NumberFormatException quotesTheValue) {
            throw unreadable(column);
        }
    }

    static boolean isPrintableAscii(int character) {
        return character >= ' ' && character <= '~';
    }

    private static String argument(ColumnPlan column, String function, String text) {
        switch (function) {
            case "TO_DATE":
            case "TO_TIMESTAMP":
                return moment(column, text);
            case "UNISTR":
                return unescaped(text);
            case "":
            case "HEXTORAW":
            case "TO_BINARY_FLOAT":
            case "TO_BINARY_DOUBLE":
                return text;
            default:
                throw unreadable(column);
        }
    }

    /** One that is finer than microseconds is copied as text, with all nine digits. */
    private static String moment(ColumnPlan column, String text) {
        Matcher parts = MOMENT.matcher(text);
        if (!parts.matches()) {
            throw unreadable(column);
        }
        String fraction = "." + (parts.group(2) == null ? "" : parts.group(2));
        return parts.group(1)
                + (column.kind == Kind.TEXT
                        ? (fraction + "000000000").substring(0, 10)
                        : fraction.replaceFirst("\\.?0*$", ""));
    }

    private static String unescaped(String text) {
        StringBuilder plain = new StringBuilder();
        Matcher escape = ESCAPE.matcher(text);
        int end = 0;
        while (escape.find()) {
            String code = escape.group(1);
            plain.append(text, end, escape.start());
            plain.append(code.length() == 1 ? '\\' : (char) Integer.parseInt(code, 16));
            end = escape.end();
        }
        return plain.append(text, end, text.length()).toString();
    }

    private static String floating(String text) {
        switch (text.trim().toLowerCase(Locale.ROOT)) {
            case "nan":
                return "NaN";
            case "inf":
                return "Infinity";
            case "-inf":
                return "-Infinity";
            default:
                return text;
        }
    }

    private static UnreadableRedo unreadable(ColumnPlan column) {
        return new UnreadableRedo("the value of `" + column.name + "` has an unknown form");
    }
}
