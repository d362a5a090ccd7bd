"""What `memstream demo` shows."""
