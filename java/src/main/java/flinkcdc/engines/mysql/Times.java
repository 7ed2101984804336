package flinkcdc.engines.mysql;

import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.Arrays;

/**
 * Prints dates and times as MySQL does. No calendar is asked, so zero and impossible dates stay as
 * they are.
 */
final class Times {
    private static final int[] UNIT = {1_000_000, 100_000, 10_000, 1000, 100, 10, 1};

    private Times() {}

    static byte[] date(int year, int month, int day) {
        byte[] text = {0, 0, 0, 0, '-', 0, 0, '-', 0, 0};
        put(text, 0, 4, year);
        put(text, 5, 2, month);
        put(text, 8, 2, day);
        return text;
    }

    static byte[] dateTime(byte[] date, int hour, int minute, int second, int micros, int scale) {
        byte[] text = Arrays.copyOf(date, 19 + (scale > 0 ? 1 + scale : 0));
        text[10] = ' ';
        put(text, 11, 2, hour);
        putRest(text, 13, minute, second, micros, scale);
        return text;
    }

    static byte[] time(
            boolean isNegative, int hours, int minute, int second, int micros, int scale) {
        int sign = isNegative ? 1 : 0;
        int width = hours > 99 ? 3 : 2;
        byte[] text = new byte[sign + width + 6 + (scale > 0 ? 1 + scale : 0)];
        text[0] = '-';
        put(text, sign, width, hours);
        putRest(text, sign + width, minute, second, micros, scale);
        return text;
    }

    /** In UTC. */
    static byte[] timestamp(long seconds, int micros, int scale) {
        if (seconds == 0 && micros == 0) {
            return dateTime(date(0, 0, 0), 0, 0, 0, 0, scale);
        }
        LocalDateTime at = LocalDateTime.ofEpochSecond(seconds, 0, ZoneOffset.UTC);
        return dateTime(
                date(at.getYear(), at.getMonthValue(), at.getDayOfMonth()),
                at.getHour(),
                at.getMinute(),
                at.getSecond(),
                micros,
                scale);
    }

    /** From the server's form in memory, which has the microseconds in its lowest 24 bits. */
    static byte[] packedDateTime(long packed, int scale) {
        long whole = packed >> 24;
        int months = (int) (whole >> 22);
        byte[] date = date(months / 13, months % 13, (int) (whole >> 17) & 31);
        return dateTime(
                date,
                (int) (whole >> 12) & 31,
                (int) (whole >> 6) & 63,
                (int) whole & 63,
                (int) packed & 0xFFFFFF,
                scale);
    }

    static byte[] packedTime(long packed, int scale) {
        long size = Math.abs(packed);
        int whole = (int) (size >> 24);
        return time(
                packed < 0,
                (whole >> 12) & 1023,
                (whole >> 6) & 63,
                whole & 63,
                (int) size & 0xFFFFFF,
                scale);
    }

    private static void putRest(
            byte[] text, int at, int minute, int second, int micros, int scale) {
        text[at] = ':';
        put(text, at + 1, 2, minute);
        text[at + 3] = ':';
        put(text, at + 4, 2, second);
        if (scale > 0) {
            text[at + 6] = '.';
            put(text, at + 7, scale, micros / UNIT[scale]);
        }
    }

    private static void put(byte[] text, int at, int width, int number) {
        int rest = number;
        for (int place = at + width - 1; place >= at; place--) {
            text[place] = (byte) ('0' + rest % 10);
            rest /= 10;
        }
    }
}
