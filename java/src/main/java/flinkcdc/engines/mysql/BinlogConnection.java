package flinkcdc.engines.mysql;

import com.github.shyiko.mysql.binlog.BinaryLogClient;
import com.github.shyiko.mysql.binlog.event.EventHeaderV4;
import com.github.shyiko.mysql.binlog.event.EventType;
import com.github.shyiko.mysql.binlog.event.deserialization.ChecksumType;
import com.github.shyiko.mysql.binlog.event.deserialization.EventDeserializer;
import com.github.shyiko.mysql.binlog.network.DefaultSSLSocketFactory;
import com.github.shyiko.mysql.binlog.network.SSLMode;
import com.github.shyiko.mysql.binlog.network.protocol.command.DumpBinaryLogCommand;
import com.github.shyiko.mysql.binlog.network.protocol.command.QueryCommand;
import flinkcdc.plan.Endpoint;
import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import java.security.GeneralSecurityException;
import java.util.Map;
import javax.net.ssl.SSLContext;
import org.apache.flink.shaded.netty4.io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.IOUtils;

/**
 * The events of a binary log, as bytes, over Flink CDC's own client. That client would go on past
 * an event that it cannot read, and its decoders lose zero dates and negative times.
 */
final class BinlogConnection {
    static final int HEADER = 19;

    private static final int FORMAT_DESCRIPTION = 15;
    private static final int CHECKSUM = 4;
    private static final int HEARTBEAT_MILLIS = 1000;
    private static final int SILENCE_MILLIS = 30_000;

    private final Endpoint source;
    private final Socket socket = new Socket();
    private Throwable failure;

    interface Listener {
        /**
         * `next` has only the lowest 32 bits of the offset after the event, and is 0 if the file
         * lacks the event.
         */
        void accept(int type, long epochSeconds, long next, Event event) throws Exception;
    }

    BinlogConnection(Endpoint source) {
        this.source = source;
    }

    void read(BinlogPosition from, Listener listener) throws Exception {
        Map<String, String> options = source.log;
        BinaryLogClient client =
                new BinaryLogClient(
                        options.get("host"),
                        Integer.parseInt(options.get("port")),
                        source.user,
                        source.password) {
                    @Override
                    protected void setupConnection() throws IOException {
                        super.setupConnection();
                        // The server gives up on a reader that waits this long for the target.
                        channel.write(new QueryCommand("SET net_write_timeout = 3600"));
                        checkError(channel.read());
                    }

                    /**
                     * The client's own asks for events as old versions wrote them, in which XA
                     * cannot be told.
                     */
                    @Override
                    protected void requestBinaryLogStreamMaria(long serverId) throws IOException {
                        channel.write(new QueryCommand("SET @mariadb_slave_capability = 4"));
                        checkError(channel.read());
                        channel.write(new DumpBinaryLogCommand(serverId, from.file, from.offset));
                    }
                };
        SSLMode tls = SSLMode.valueOf(options.get("ssl_mode"));
        client.setSSLMode(tls);
        client.setSslSocketFactory(
                new Tls(tls == SSLMode.VERIFY_CA || tls == SSLMode.VERIFY_IDENTITY));
        socket.setSoTimeout(SILENCE_MILLIS);
        client.setSocketFactory(() -> socket);
        client.setConnectTimeout(SILENCE_MILLIS);
        client.setKeepAlive(false);
        client.setHeartbeatInterval(HEARTBEAT_MILLIS);
        client.setServerId(Long.parseLong(options.get("server_id")));
        client.setBinlogFilename(from.file);
        client.setBinlogPosition(from.offset);
        client.setEventDeserializer(new Bytes(listener));
        client.registerLifecycleListener(
                new BinaryLogClient.AbstractLifecycleListener() {
                    @Override
                    public void onCommunicationFailure(BinaryLogClient failed, Exception cause) {
                        failure = failure == null ? cause : failure;
                    }
                });
        client.connect();
        if (failure != null) {
            ExceptionUtils.rethrowException(failure);
        }
    }

    void close() {
        IOUtils.closeSocket(socket);
    }

    private final class Bytes extends EventDeserializer {
        private final Listener listener;
        private int trailer;

        Bytes(Listener listener) {
            this.listener = listener;
        }

        @Override
        @SuppressWarnings("deprecation") // The client still calls it.
        public void setChecksumType(ChecksumType type) {
            trailer = type.getLength();
        }

        @Override
        public com.github.shyiko.mysql.binlog.event.Event nextEvent(
                com.github.shyiko.mysql.binlog.io.ByteArrayInputStream in) throws IOException {
            try {
                Event header = new Event(in.read(HEADER), 0, HEADER);
                long seconds = header.number(4);
                int type = header.next();
                header.skip(4);
                byte[] body = in.read((int) header.number(4) - HEADER);
                if (type == FORMAT_DESCRIPTION) {
                    trailer = body[body.length - CHECKSUM - 1] == 1 ? CHECKSUM : 0;
                }
                listener.accept(
                        type, seconds, header.number(4), new Event(body, 0, body.length - trailer));
            } catch (Exception cause) {
                failure = cause;
                // The one exception at which the client stops.
                throw new SocketException();
            }
            EventHeaderV4 nothing = new EventHeaderV4();
            nothing.setEventType(EventType.UNKNOWN);
            return new com.github.shyiko.mysql.binlog.event.Event(nothing, null);
        }
    }

    /** The client's own speaks only TLS 1.2. */
    private static final class Tls extends DefaultSSLSocketFactory {
        private final boolean verifies;

        Tls(boolean verifies) {
            super("TLS");
            this.verifies = verifies;
        }

        @Override
        protected void initSSLContext(SSLContext context) throws GeneralSecurityException {
            context.init(
                    null,
                    verifies ? null : InsecureTrustManagerFactory.INSTANCE.getTrustManagers(),
                    null);
        }
    }
}
