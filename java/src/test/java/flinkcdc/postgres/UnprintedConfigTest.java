package flinkcdc.postgres;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import io.debezium.config.Configuration;
import java.util.Properties;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UnprintedConfigTest {
    @ParameterizedTest
    @ValueSource(strings = {"database.password", "database.sslpassword", "database.sslfactoryarg"})
    void aValueIsUsableAndUnprintedAfterEdits(String key) {
        Properties properties = new Properties();
        properties.setProperty(key, "hunter2");

        Configuration edited =
                new UnprintedConfig(properties).edit().with("a", 1).build().edit().build();

        assertEquals("hunter2", edited.subset("database.", false).asProperties().get(key));
        assertFalse((edited + " " + edited.asProperties()).contains("hunter2"));
    }
}
