"""The attack: candidates, constraints, searches, recipes and the scheduler that batches them."""
