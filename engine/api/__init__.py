"""The public functions: each validates its arguments and calls the engine."""
