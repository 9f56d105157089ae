"""Branch-price-and-cut (Cussens, 2022). The solver minimises cost: the negated score."""
