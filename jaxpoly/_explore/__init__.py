"""A page of linked views. Every number is computed here; its script only looks them up."""
