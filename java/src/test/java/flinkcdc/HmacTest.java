package flinkcdc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import org.apache.flink.util.InstantiationUtil;
import org.junit.jupiter.api.Test;

class HmacTest {
    /** As a TaskManager gets it. */
    private static Hmac shipped(String key) throws Exception {
        Hmac function = InstantiationUtil.clone(new Hmac(key));
        function.open(null);
        return function;
    }

    @Test
    void givesTheDigestOfRfc4231EachTime() throws Exception {
        Hmac function = shipped("Jefe");
        String digest = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

        assertEquals(digest, function.eval("what do ya want for nothing?"));
        assertEquals(digest, function.eval("what do ya want for nothing?"));
    }

    @Test
    void nullStaysNull() throws Exception {
        assertNull(shipped("key").eval(null));
    }
}
