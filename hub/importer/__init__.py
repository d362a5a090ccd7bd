"""Bringing memory in from sources, and writing it out again."""
