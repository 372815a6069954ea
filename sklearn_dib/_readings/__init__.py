"""What is read from a fitted model, a module for each reading."""
