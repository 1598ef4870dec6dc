_target_: aesweep.launchers.local.Local
workers: null # One a GPU if there is any, otherwise one a core.
cohort_size: null # Chosen from the model's size and the budget.
segment_seconds: 5
hang_timeout: 300
