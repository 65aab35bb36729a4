"""Metrics, text tables, HTML reports and exports of results."""
