"""A Flink cluster and its SQL Gateway, written by hand. tests/flink/test_contract.py holds it to the real one."""
