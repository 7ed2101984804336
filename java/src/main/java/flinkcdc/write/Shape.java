package flinkcdc.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import flinkcdc.plan.ColumnPlan;
import flinkcdc.plan.ColumnPlan.Kind;
import flinkcdc.plan.ColumnPlan.Rule;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.YearMonth;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.apache.flink.util.StringUtils;

/**
 * Makes a source's row into the target's: one spelling, the target's rules, hashes and masks. For
 * one thread.
 */
public final class Shape {
    private static final String HMAC = "HmacSHA256";
    private static final Pattern DAY = Pattern.compile("(\\d{4})-(\\d\\d)-(\\d\\d)( [\\d:.]+)?");

    private final UnaryOperator<byte[]> hash;

    /**
     * Without a key, hashes are plain SHA-256, as a mirror of release 0.1.0 may still have them.
     */
    public Shape(String hashKey) throws GeneralSecurityException {
        if (hashKey.isEmpty()) {
            hash = MessageDigest.getInstance("SHA-256")::digest;
        } else {
            Mac mac = Mac.getInstance(HMAC);
            mac.init(new SecretKeySpec(hashKey.getBytes(UTF_8), HMAC));
            hash = mac::doFinal;
        }
    }

    /** Changes the row in place. Returns null if the target can hold it. */
    public Refusal apply(Change change) {
        List<ColumnPlan> columns = change.table.columns;
        byte[][] row = change.row;
        Refusal refusal = null;
        for (int at = 0; at < row.length; at++) {
            if (row[at] == null) {
                continue;
            }
            ColumnPlan column = columns.get(at);
            byte[] cell = tidy(column.kind, row[at]);
            row[at] = cell;
            boolean isKey = change.table.isKey(at);
            if (change.isDelete && !change.table.identifies(at)) {
                row[at] = null;
            } else if (column.mask != null) {
                row[at] = column.mask.getBytes(UTF_8);
            } else if (column.hashed) {
                row[at] = StringUtils.byteToHexString(hash.apply(cell)).getBytes(UTF_8);
            } else if (column.rules.contains(Rule.ZERO_DATE_IS_NULL) && isZeroDate(cell)) {
                if (isKey) {
                    refusal =
                            new Refusal(column.name, "A zero date in the key cannot become NULL.");
                } else {
                    row[at] = null;
                }
            } else if (refusal == null) {
                String fault = fault(column, cell);
                refusal = fault == null ? null : new Refusal(column.name, fault);
            }
        }
        return refusal;
    }

    private static byte[] tidy(Kind kind, byte[] cell) {
        if (kind == Kind.CHAR) {
            int end = cell.length;
            while (end > 0 && cell[end - 1] == ' ') {
                end--;
            }
            return end == cell.length ? cell : Arrays.copyOf(cell, end);
        }
        if (kind == Kind.FLOAT) {
            try {
                // Widened, since the shortest spelling of the largest FLOAT is out of range for
                // MySQL.
                String text = new String(cell, UTF_8);
                return Double.toString(Float.parseFloat(text)).getBytes(UTF_8);
            } catch (NumberFormatException retypedAtTheSource) {
                return cell;
            }
        }
        return cell;
    }

    private static String fault(ColumnPlan column, byte[] cell) {
        if (column.scale != null && fractionDigits(cell) > column.scale) {
            return "The target keeps "
                    + column.scale
                    + " digits after the point, and would round the value.";
        }
        if (column.rules.contains(Rule.FINITE) && !isFinite(cell)) {
            return "The target holds only finite numbers.";
        }
        if (column.digits != null && wholeDigits(cell) > column.digits) {
            return "The target keeps " + column.digits + " digits before the point.";
        }
        if (column.rules.contains(Rule.CALENDAR) && !isInCalendar(cell)) {
            return "The target holds only real dates of the years 1 to 9999.";
        }
        if (column.rules.contains(Rule.NO_NUL) && hasNulOrSurrogate(cell)) {
            return "The target's text cannot hold a NUL character, nor half of a surrogate pair.";
        }
        return null;
    }

    private static int fractionDigits(byte[] cell) {
        int digits = 0;
        for (int at = cell.length - 1; at >= 0; at--) {
            if (cell[at] == '.') {
                return digits;
            }
            digits = !isDigit(cell[at]) ? 0 : digits > 0 || cell[at] != '0' ? digits + 1 : 0;
        }
        return 0;
    }

    private static int wholeDigits(byte[] cell) {
        int digits = 0;
        for (int at = 0; at < cell.length && cell[at] != '.'; at++) {
            digits += isDigit(cell[at]) && (digits > 0 || cell[at] != '0') ? 1 : 0;
        }
        return digits;
    }

    private static boolean isFinite(byte[] cell) {
        return cell.length > 0 && isDigit(cell[cell.length - 1]);
    }

    private static boolean isZeroDate(byte[] cell) {
        return cell.length >= 10
                && cell[4] == '-'
                && (isZero(cell, 0, 4) || isZero(cell, 5, 7) || isZero(cell, 8, 10));
    }

    private static boolean isZero(byte[] cell, int from, int to) {
        for (int at = from; at < to; at++) {
            if (cell[at] != '0') {
                return false;
            }
        }
        return true;
    }

    private static boolean isInCalendar(byte[] cell) {
        Matcher day = DAY.matcher(new String(cell, UTF_8));
        if (!day.matches() || isZeroDate(cell)) {
            return false;
        }
        int month = Integer.parseInt(day.group(2));
        return month <= 12
                && YearMonth.of(Integer.parseInt(day.group(1)), month)
                        .isValidDay(Integer.parseInt(day.group(3)));
    }

    private static boolean hasNulOrSurrogate(byte[] cell) {
        for (int at = 0; at < cell.length; at++) {
            if (cell[at] == 0
                    || (cell[at] == (byte) 0xED
                            && at + 1 < cell.length
                            && (cell[at + 1] & 0xFF) >= 0xA0)) {
                return true;
            }
        }
        return false;
    }

    private static boolean isDigit(byte character) {
        return character >= '0' && character <= '9';
    }
}
