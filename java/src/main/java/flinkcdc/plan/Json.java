package flinkcdc.plan;

import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.JsonInclude;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.annotation.PropertyAccessor;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonProcessingException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.PropertyNamingStrategies;

/** The documents that the job reads and writes. A class's fields are their keys, in snake case. */
public final class Json {
    private static final ObjectMapper MAPPER =
            new ObjectMapper()
                    .setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                    .setVisibility(PropertyAccessor.ALL, Visibility.NONE)
                    .setVisibility(PropertyAccessor.FIELD, Visibility.ANY)
                    .setSerializationInclusion(JsonInclude.Include.NON_NULL);

    private Json() {}

    public static <T> T read(String json, Class<T> type) {
        try {
            return MAPPER.readValue(json, type);
        } catch (JsonProcessingException quotesTheDocument) {
            throw unreadable(type);
        }
    }

    /** The version is looked at first, since another one has other keys. */
    public static <T> T read(String json, Class<T> type, int version) {
        try {
            JsonNode document = MAPPER.readTree(json);
            int found = document.path("version").asInt();
            if (found != version) {
                throw new IllegalArgumentException(
                        String.format(
                                "The job's %s is of version %d, and this jar reads version %d."
                                        + " Install the release of airflow-provider-flinkcdc that wrote it.",
                                type.getSimpleName(), found, version));
            }
            return MAPPER.treeToValue(document, type);
        } catch (JsonProcessingException quotesTheDocument) {
            throw unreadable(type);
        }
    }

    public static String write(Object value) {
        try {
            return MAPPER.writeValueAsString(value);
        } catch (JsonProcessingException e) {
            throw new IllegalStateException(e);
        }
    }

    private static IllegalArgumentException unreadable(Class<?> type) {
        return new IllegalArgumentException("That is not a " + type.getSimpleName() + " in JSON.");
    }
}
