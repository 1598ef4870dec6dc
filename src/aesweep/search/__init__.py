"""The coordinator: it proposes trials, groups them into cohorts, prunes them and picks the winner."""
