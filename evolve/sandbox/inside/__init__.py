"""The supervisor: process 1 of every sandbox, and the only thing in one that evolve talks to.

This folder is copied into the sandbox and starts once for each rollout, so it imports nothing from
evolve, and only those parts of the standard library that load at once (no `re`, `json` or `pathlib`).
"""
