package flinkcdc.engines.mysql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.BitSet;

/** The bytes of one event of the binary log, read from the front. */
final class Event {
    private final byte[] bytes;
    private final int end;
    private int at;

    Event(byte[] bytes, int from, int end) {
        this.bytes = bytes;
        this.at = from;
        this.end = end;
    }

    /** Reads the same bytes from here on. */
    Event fork() {
        return new Event(bytes, at, end);
    }

    int left() {
        return end - at;
    }

    void skip(int count) {
        at += count;
    }

    int next() {
        return bytes[at++] & 0xFF;
    }

    /** With its lowest byte first. */
    long number(int size) {
        long number = 0;
        for (int place = 0; place < size; place++) {
            number |= (long) next() << (8 * place);
        }
        return number;
    }

    long bigEndian(int size) {
        long number = 0;
        for (int place = 0; place < size; place++) {
            number = (number << 8) | next();
        }
        return number;
    }

    int packed() {
        int first = next();
        return first < 251 ? first : (int) number(first == 252 ? 2 : first == 253 ? 3 : 8);
    }

    byte[] take(int count) {
        at += count;
        return Arrays.copyOfRange(bytes, at - count, at);
    }

    String text(int count) {
        return new String(take(count), UTF_8);
    }

    /** The next bytes, as an event of their own. */
    Event part(int count) {
        at += count;
        return new Event(bytes, at - count, at);
    }

    BitSet bits(int count) {
        return BitSet.valueOf(take((count + 7) / 8));
    }
}
