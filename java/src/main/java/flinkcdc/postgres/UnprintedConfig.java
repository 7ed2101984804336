package flinkcdc.postgres;

import io.debezium.config.Configuration;
import java.util.Properties;
import java.util.Set;

/** Debezium's settings, which print only their names, edited or not: Flink CDC logs them whole. */
final class UnprintedConfig implements Configuration {
    private final Configuration settings;

    UnprintedConfig(Properties properties) {
        settings = Configuration.from(properties);
    }

    @Override
    public Set<String> keys() {
        return settings.keys();
    }

    @Override
    public String getString(String key) {
        return settings.getString(key);
    }

    @Override
    public Properties asProperties() {
        Properties properties =
                new Properties() {
                    private static final long serialVersionUID = 1L;

                    @Override
                    public synchronized String toString() {
                        return stringPropertyNames().toString();
                    }
                };
        properties.putAll(settings.asProperties());
        return properties;
    }

    @Override
    public Builder edit() {
        return new Builder(asProperties()) {
            @Override
            public Configuration build() {
                return new UnprintedConfig(super.build().asProperties());
            }
        };
    }
}
