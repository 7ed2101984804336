import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Hive's own launcher listens on every interface. This one takes a host and a port. */
public class Metastore {
    public static void main(String[] args) throws Exception {
        var processor = new ThriftHiveMetastore.Processor<>(new HiveMetaStore.HMSHandler("sandbox", new HiveConf()));
        var socket = new TServerSocket(new InetSocketAddress(args[0], Integer.parseInt(args[1])));
        new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor)).serve();
    }
}
