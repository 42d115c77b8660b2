"""Typed config, running, results, plots and reports."""
