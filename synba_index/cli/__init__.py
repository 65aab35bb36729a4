"""Thin click commands. Each imports its work late, so that `--help` is instant."""
