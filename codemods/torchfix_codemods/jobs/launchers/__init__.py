"""What starts a project's scripts, and with which commands and variables."""
