"""One module for each command or group. Each has `register(app)`, and imports the engine only when run."""
