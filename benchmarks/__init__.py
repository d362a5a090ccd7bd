"""`make bench` runs every module here that has a `run`; `make bench ARGS=name` runs one."""
