"""Plumbing that knows nothing of Fabric: wording, safe writes, encodings and text codes."""
