"""Candidate constraints, held implicitly: a candidate is an index that its family can decode."""
