# @package _global_
# Sensors over time: a table, a list of tables or a folder of them. docs/monitoring.md describes every key.
data:
  _target_: aesweep.data.series.source.SeriesSource
  path: null
  window: 16 # The rows that a model sees at once. It can be searched.
  time: null # Unset, the column is found, or the rows are taken in order.
  group: null # A column that tells machines apart.
  label: null # 1 in the rows of known incidents. It only judges.
  train_rows: null # A count or a share of each series. All that follows is tested.
  batch_size: 128
  val_fraction: 0.15
  test_fraction: 0.1
model:
  window: ${data.window}
