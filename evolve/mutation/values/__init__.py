"""The numbers and texts that a harness's files hold, and changing one with all around it kept."""

from evolve.mutation.values.files import DATA_SUFFIXES, number_at, values_in, with_value
from evolve.mutation.values.value import Value

__all__ = ["DATA_SUFFIXES", "Value", "number_at", "values_in", "with_value"]
