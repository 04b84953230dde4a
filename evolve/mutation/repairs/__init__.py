"""The code that codemods copy into a harness, as its `agent_repairs` package.

These modules run in other people's programs: they use only the standard library of Python 3.9,
and import each other relatively.
"""
