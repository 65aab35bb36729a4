"""Runs the engine on blocks of rows in other processes, local or on a Ray cluster."""
