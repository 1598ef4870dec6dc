"""How a segment trains. The coordinator knows only `base.Trainable`, through the jobs in `jobs.py`."""
