"""The default rule: right in any order and balance, with wrong labels, or from solutions alone."""
