package flinkcdc.engines.mysql;

import flinkcdc.plan.Json;
import flinkcdc.sql.Sql;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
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
                String exact = token.isNumeric() ? exactly(parser.getText()) : null;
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
    private static String exactly(String number) {
        BigDecimal value = new BigDecimal(number);
        boolean hasExponent = number.contains("e") || number.contains("E");
        if (!hasExponent && value.scale() == 0) {
            BigInteger whole = value.toBigInteger();
            boolean fits = whole.bitLength() <= (whole.signum() < 0 ? 63 : 64);
            return fits || value.precision() > MOST_DIGITS ? null : number;
        }
        double nearest = Double.parseDouble(number);
        if (Double.isInfinite(nearest)) {
            return null;
        }
        boolean isDouble = hasExponent || BinaryJson.spell(nearest).equals(number);
        if (!isDouble && value.precision() <= MOST_DIGITS && value.scale() <= MOST_SCALE) {
            return number;
        }
        return hasExponent ? number : number.length() > SAFE_DIGITS ? number + "e0" : null;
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
