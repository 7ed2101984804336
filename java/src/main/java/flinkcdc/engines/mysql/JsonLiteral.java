package flinkcdc.engines.mysql;

import flinkcdc.plan.Json;
import flinkcdc.sql.Sql;
import java.io.IOException;
import java.math.BigDecimal;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonStreamContext;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonToken;

/**
 * A JSON document for MySQL to store. Its parser gets a long double's last digit wrong, and makes a
 * double of every decimal. So such numbers are put in again, as SQL's own.
 */
final class JsonLiteral {
    private static final JsonFactory JSON = new JsonFactory();
    private static final int SAFE_DIGITS = 15;
    private static final int MOST_DIGITS = 65;
    private static final int MOST_SCALE = 30;

    private JsonLiteral() {}

    /** The document has a number that is neither a DOUBLE nor a DECIMAL. */
    static final class TooPrecise extends RuntimeException {
        private static final long serialVersionUID = 1;

        final byte[] document;

        TooPrecise(byte[] document) {
            this.document = document;
        }
    }

    static void add(Sql sql, byte[] document) {
        String numbers = mayHaveFragileNumber(document) ? fragileNumbers(document) : "";
        if (numbers.isEmpty()) {
            MySqlSql.addText(sql, document);
        } else {
            MySqlSql.addText(sql.add("JSON_REPLACE("), document).add(numbers).add(')');
        }
    }

    private static boolean mayHaveFragileNumber(byte[] document) {
        int digits = 0;
        for (byte each : document) {
            if (digits > SAFE_DIGITS
                    || (digits > 0 && (each == '.' || each == 'e' || each == 'E'))) {
                return true;
            }
            digits = each >= '0' && each <= '9' ? digits + 1 : 0;
        }
        return digits > SAFE_DIGITS;
    }

    /** Paths and values, each after a comma. */
    private static String fragileNumbers(byte[] document) {
        StringBuilder numbers = new StringBuilder();
        try (JsonParser parser = JSON.createParser(document)) {
            for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
                String exact = token.isNumeric() ? exactly(parser.getText(), document) : null;
                if (exact != null) {
                    numbers.append(',')
                            .append(MySqlSql.literal(path(parser.getParsingContext())))
                            .append(',')
                            .append(exact);
                }
            }
        } catch (IOException leftForTheServerToRefuse) {
            return "";
        }
        return numbers.toString();
    }

    /** Null if the parser gets it right. */
    private static String exactly(String number, byte[] document) {
        BigDecimal value = new BigDecimal(number);
        boolean hasExponent = number.contains("e") || number.contains("E");
        boolean isWhole = !hasExponent && value.scale() == 0;
        if (isWhole && value.toBigInteger().bitLength() <= (value.signum() < 0 ? 63 : 64)) {
            return null;
        }
        double nearest = Double.parseDouble(number);
        if (Double.isInfinite(nearest)) {
            throw new TooPrecise(document);
        }
        String spelled = BinaryJson.spell(nearest);
        boolean isDouble = new BigDecimal(spelled).compareTo(value) == 0;
        if (isDouble && (hasExponent || spelled.equals(number))) {
            return hasExponent ? number : number.length() > SAFE_DIGITS ? number + "e0" : null;
        }
        long digits =
                Math.max((long) value.precision() - Math.min(value.scale(), 0), value.scale());
        if (digits <= MOST_DIGITS && value.scale() <= MOST_SCALE) {
            return value.toPlainString();
        }
        if (!isDouble) {
            throw new TooPrecise(document);
        }
        return spelled.contains("e") ? spelled : spelled + "e0";
    }

    private static String path(JsonStreamContext place) {
        if (place.inRoot()) {
            return "$";
        }
        return path(place.getParent())
                + (place.inArray()
                        ? "[" + place.getCurrentIndex() + "]"
                        : "." + Json.write(place.getCurrentName()));
    }
}
