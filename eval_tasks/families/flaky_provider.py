"""Run a script and report its result, while the provider fails now and then: a test of the retry policy."""

from . import run_script

FAULTS = [
    {"rate_limited": 0.3},
    {"overloaded": 0.3},
    {"connection_reset": 0.3},
    {"rate_limited": 0.1, "overloaded": 0.1, "connection_reset": 0.1},
]


def generate(random):
    return run_script.generate(random, faults=random.choice(FAULTS))
