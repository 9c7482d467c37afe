"""One script per peer. Each takes its options as JSON and its database from PG* variables, and prints seconds."""
