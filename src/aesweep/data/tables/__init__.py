"""Tables: reading them as people save them, deciding what each column is, and writing them back."""
