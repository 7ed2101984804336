"""A Flink cluster and its SQL Gateway, written by hand. Tests in runtimes/session hold it to the real one."""
