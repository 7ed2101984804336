import com.google.inject.servlet.GuiceFilter;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** A ResourceManager and one NodeManager, set up by the yarn-site.xml on the class path. */
public class MiniYarn {
    public static void main(String[] args) throws Exception {
        // Or a failed start would leave its threads running.
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        var cluster = new MiniYARNCluster("yarn", 1, 1, 1);
        var settings = new YarnConfiguration();
        // With Kerberos. The mini cluster leaves this out.
        SecurityUtil.login(settings, YarnConfiguration.RM_KEYTAB, YarnConfiguration.RM_PRINCIPAL);
        cluster.init(settings);
        // Guice keeps one set of web routes in a JVM, and the NodeManager's would replace those of the REST API.
        var routes = GuiceFilter.class.getDeclaredField("pipeline");
        routes.setAccessible(true);
        var restApi = new Object[1];
        cluster.getResourceManager().registerServiceListener(started -> {
            try {
                restApi[0] = routes.get(null);
            } catch (IllegalAccessException impossible) {
                throw new AssertionError(impossible);
            }
        });
        cluster.start();
        routes.set(null, restApi[0]);
        System.out.println("YARN is ready.");
        Thread.currentThread().join();
    }
}
