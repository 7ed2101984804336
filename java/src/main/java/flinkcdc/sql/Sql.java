package flinkcdc.sql;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.Arrays;

/** A statement's text as UTF-8, into which cells go without being decoded. */
public final class Sql {
    private static final byte[] HEX = "0123456789abcdef".getBytes(UTF_8);

    private byte[] bytes = new byte[1024];
    private int size;

    public Sql add(char ascii) {
        makeRoom(1);
        bytes[size++] = (byte) ascii;
        return this;
    }

    public Sql add(String text) {
        return add(text.getBytes(UTF_8));
    }

    public Sql add(byte[] text) {
        return add(text, 0, text.length);
    }

    public Sql add(byte[] text, int from, int to) {
        makeRoom(to - from);
        System.arraycopy(text, from, bytes, size, to - from);
        size += to - from;
        return this;
    }

    /** Between single quotes, with those in it doubled. */
    public Sql addQuoted(byte[] text) {
        makeRoom(2 * text.length + 2);
        bytes[size++] = '\'';
        for (byte each : text) {
            bytes[size++] = each;
            if (each == '\'') {
                bytes[size++] = each;
            }
        }
        bytes[size++] = '\'';
        return this;
    }

    public Sql addHex(byte[] data) {
        makeRoom(2 * data.length);
        for (byte each : data) {
            bytes[size++] = HEX[(each >> 4) & 15];
            bytes[size++] = HEX[each & 15];
        }
        return this;
    }

    /** Keeps its room. */
    public Sql clear() {
        size = 0;
        return this;
    }

    public byte[] bytes() {
        return Arrays.copyOf(bytes, size);
    }

    public InputStream stream() {
        return new ByteArrayInputStream(bytes, 0, size);
    }

    @Override
    public String toString() {
        return new String(bytes, 0, size, UTF_8);
    }

    private void makeRoom(int more) {
        if (size + more > bytes.length) {
            bytes = Arrays.copyOf(bytes, Math.max(2 * bytes.length, size + more));
        }
    }
}
