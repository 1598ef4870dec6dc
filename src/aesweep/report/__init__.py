"""A sweep's page, and its figures and tables for papers."""
