import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.util.UUID;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.SourceFunction;

/** Counts in Flink's state, and writes each count to MySQL. A restore goes on from the last one. */
public class Ticks {
    static final String GREETING = "hello";

    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
        env.addSource(new Clock()).uid("clock").keyBy(tick -> 0).map(new Count(args)).uid("count");
        env.execute();
    }

    static class Clock implements SourceFunction<Integer> {
        private volatile boolean running = true;

        @Override
        public void run(SourceContext<Integer> context) throws InterruptedException {
            while (running) {
                synchronized (context.getCheckpointLock()) {
                    context.collect(1);
                }
                Thread.sleep(100);
            }
        }

        @Override
        public void cancel() {
            running = false;
        }
    }

    static class Count extends RichMapFunction<Integer, Long> {
        private final String[] login;
        private final String run = UUID.randomUUID().toString().replace("-", "");
        private transient ValueState<Long> count;
        private transient Connection database;

        Count(String[] login) {
            this.login = login;
        }

        @Override
        public void open(OpenContext context) throws Exception {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Long.class));
            database = DriverManager.getConnection(login[0], login[1], login[2]);
        }

        @Override
        public Long map(Integer tick) throws Exception {
            count.update(count.value() == null ? 1 : count.value() + 1);
            try (PreparedStatement write = database.prepareStatement("REPLACE INTO ticks VALUES (?, ?, ?)")) {
                write.setString(1, run);
                write.setLong(2, count.value());
                write.setString(3, GREETING);
                write.execute();
            }
            return count.value();
        }

        @Override
        public void close() throws Exception {
            if (database != null) {
                database.close();
            }
        }
    }
}
