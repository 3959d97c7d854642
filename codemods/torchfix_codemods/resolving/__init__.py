"""Asking uv what installs beside the target, and building that environment."""
