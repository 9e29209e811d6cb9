"""Bringing studies in from an archive, on request or by polling."""
