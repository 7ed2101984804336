package flinkcdc;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.flink.util.ExceptionUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ScriptTest {
    private static String refusal(String json) {
        return ExceptionUtils.stringifyException(
                assertThrows(IllegalArgumentException.class, () -> Main.main(new String[] {json})));
    }

    @Test
    void anotherVersionIsRefusedWhateverItHolds() {
        assertTrue(refusal("{\"version\": 99, \"tables\": []}").contains("version 99"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"\"inserts\": hunter2}", "\"config\": \"hunter2\"}", "\"hunter2\": 1}"})
    void aMalformedScriptIsNotQuoted(String rest) {
        assertFalse(refusal("{\"version\": " + Script.VERSION + ", " + rest).contains("hunter2"));
    }
}
