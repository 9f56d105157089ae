"""Tables as people save them. Every decoder yields Arrow, and one survey types the columns."""
