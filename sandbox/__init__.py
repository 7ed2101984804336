"""Real MySQL, PostgreSQL, Flink and Airflow on loopback, for the demo and the tests."""
