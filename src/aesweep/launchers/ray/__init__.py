"""Workers as actors on an existing Ray cluster."""
