# Rows of user, item and rating, as in MovieLens's files. docs/data.md describes every key.
_target_: aesweep.data.ratings.source.RatingsSource
path: null
by: item # A sample is one item's ratings by every user. Or: user.
batch_size: 256
val_fraction: 0.05
test_fraction: 0.1
