"""Local scores. Inside the package they are costs: the negated score, so lower is better."""
