"""`make chaos`: kill -9 on real servers, in the middle of real operations."""
