package flinkcdc.plan;

import java.util.Collections;
import java.util.List;
import java.util.Map;

/** A database, and how to reach it. */
public final class Endpoint {
    public String engine;
    public String driver;
    public String url;
    public String user;
    public String password;
    public List<String> session = Collections.emptyList();
    public Map<String, String> log = Collections.emptyMap();
}
