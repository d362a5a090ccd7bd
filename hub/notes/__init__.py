"""What a note is: paths, frontmatter, index.md and secrets. Pure functions, no I/O."""
