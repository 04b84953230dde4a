"""One module a symptom. Each defines `SYMPTOM`, and is found by itself."""
