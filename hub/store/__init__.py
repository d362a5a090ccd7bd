"""The git clone: commits, the work tree and the remote."""
