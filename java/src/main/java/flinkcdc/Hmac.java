package flinkcdc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.util.StringUtils;

/**
 * HMAC-SHA256 of a text, in lower-case hex. The key is a field, since an argument shows in plans.
 */
public final class Hmac extends ScalarFunction {
    static final String NAME = "FLINKCDC_HMAC";

    private static final long serialVersionUID = 1L;
    private static final String ALGORITHM = "HmacSHA256";

    private final byte[] key;
    private transient Mac mac;

    Hmac(String key) {
        this.key = key.getBytes(UTF_8);
    }

    @Override
    public void open(FunctionContext context) throws GeneralSecurityException {
        mac = Mac.getInstance(ALGORITHM);
        mac.init(new SecretKeySpec(key, ALGORITHM));
    }

    public String eval(String text) {
        return text == null ? null : StringUtils.byteToHexString(mac.doFinal(text.getBytes(UTF_8)));
    }

    /** A plan would otherwise show the hash of a known text, against which keys can be tried. */
    @Override
    public boolean supportsConstantFolding() {
        return false;
    }
}
