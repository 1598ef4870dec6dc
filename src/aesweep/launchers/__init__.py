"""Places to run jobs, behind one small futures interface."""
