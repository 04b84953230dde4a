"""Sandboxes on a Ray cluster. The gateway, the keys, the budget and the journal stay with the caller."""
