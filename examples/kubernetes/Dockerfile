# flinkcdc jars pipelines/ --fetch jars
# docker build --tag registry.example.com/flink-pipelines:1 .
FROM flink:1.20.3-java17

# The connectors and drivers.
COPY jars/*.jar /opt/flink/lib/
# The provider's jar, and those of your own jar pipelines. They must not be in lib/.
COPY jars/jobs/*.jar /opt/flink/jobs/

# For a `state_dir` on S3.
RUN mkdir -p /opt/flink/plugins/s3 && cp /opt/flink/opt/flink-s3-fs-presto-*.jar /opt/flink/plugins/s3/
