"""What the text that no parser reads says of installs."""
