"""Running the core: reducing data to a triangle, and solving and scoring a grid of cells."""
