task: own_task.TASK
model.hidden: [32]
trainer.max_epochs: 8
evaluation.custom_metrics.close: {_target_: own_task.close_share, direction: maximize, tolerance: 0.1}
optimizer._target_: own_task.SignDescent
optimizer.momentum: 0.9
optimizer.lr: 3.0e-3
optimizer.schedule: {_target_: torch.optim.lr_scheduler.ExponentialLR, gamma: 0.8}

sweep:
  objectives: val/close
  constraints: val/worst_error <= 1
  space:
    model.code_size: [1, 16, 3]
