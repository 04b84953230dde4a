"""evolve improves an agent's harness from its own telemetry, and promotes only proven gains."""
