"""Writing the code that allows names at a load."""
