"""Questions about Python source, answered with `ast`."""
