"""Findings and a harness in, mutants out."""
