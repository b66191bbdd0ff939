"""The mathematics, as pure functions of arrays. It imports nothing from the rest of jaxpoly."""
