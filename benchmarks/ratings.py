"""Rating prediction beside the bias baseline and Surprise's SVD, all given the same ratings to learn from.

python benchmarks/ratings.py movietweetings_100k.dat [--least 10] [--seed 0] [KEY=VALUE...]
python benchmarks/ratings.py u1.base --test u1.test

Without --test a random tenth is held out. --least keeps the users and items with that many ratings.
aesweep's RMSE is that of the file that `aesweep predict` writes, and its time includes the whole sweep.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import AESWEEP, measure
from surprise import SVD, BaselineOnly, Dataset, Reader
from surprise.model_selection import GridSearchCV, ShuffleSplit

from aesweep.data.ratings.known import Biases, Ratings

SVD_GRID = {"n_factors": [10, 100], "reg_all": [0.02, 0.1, 0.2], "n_epochs": [20, 50], "random_state": [0]}


def read(path):
    columns = ["user", "item", "rating"]
    return pd.read_csv(path, sep=r"::|\t", engine="python", names=columns, usecols=range(3))


def with_surprise(model, train, test):
    data = Dataset.load_from_df(train, Reader(rating_scale=(train.rating.min(), train.rating.max())))
    if model is None:
        search = GridSearchCV(SVD, SVD_GRID, ["rmse"], ShuffleSplit(1, test_size=0.05, random_state=0))
        search.fit(data)
        model = search.best_estimator["rmse"]
    model.fit(data.build_full_trainset())
    return [model.predict(user, item).est for user, item in zip(test.user, test.item, strict=True)]


def own_biases(train, test):
    users, items = pd.Index(train.user.unique()), pd.Index(train.item.unique())
    ratings = Ratings(
        items.get_indexer(train.item), users.get_indexer(train.user), train.rating.to_numpy(float)
    )
    biases = Biases.fit(ratings, (len(items), len(users)))
    predicted = biases.predict(items.get_indexer(test.item), users.get_indexer(test.user))
    return predicted.clip(train.rating.min(), train.rating.max())


def with_aesweep(train, test, overrides):
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(Path(folder, "train.csv"), index=False)
        test.to_csv(Path(folder, "test.csv"), index=False)
        files = ["data.path=train.csv", "data.test_path=test.csv"]
        print(measure([*AESWEEP, "sweep", "recommend", *files, *overrides], folder).output[-1500:])
        measure([*AESWEEP, "predict", "recommend", "test.csv", "-o", "predicted.csv"], folder)
        return pd.read_csv(Path(folder, "predicted.csv")).rating


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ratings")
    parser.add_argument("--test")
    parser.add_argument("--least", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments, overrides = parser.parse_known_args()
    train = read(arguments.ratings)
    counts = [train.groupby(side).rating.transform("size") for side in ("user", "item")]
    train = train[np.minimum(*counts) >= arguments.least]
    if arguments.test:
        test = read(arguments.test)
    else:
        test = train.sample(frac=0.1, random_state=arguments.seed)
        train = train.drop(test.index)
    methods = {
        "aesweep sweep recommend": lambda: with_aesweep(train, test, overrides),
        "aesweep's biases alone": lambda: own_biases(train, test),
        "Surprise BaselineOnly": lambda: with_surprise(BaselineOnly(verbose=False), train, test),
        "Surprise SVD, defaults": lambda: with_surprise(SVD(random_state=0), train, test),
        "Surprise SVD, best of 12": lambda: with_surprise(None, train, test),
    }
    errors, seconds = {}, {}
    for name, method in methods.items():
        start = time.perf_counter()
        errors[name] = np.square(np.asarray(method()) - test.rating.to_numpy())
        seconds[name] = time.perf_counter() - start
    print(f"{len(train):,} ratings to learn from, {len(test):,} to predict")
    print(f"{'':26}  RMSE    above aesweep's, with its standard error")
    ours = next(iter(errors.values()))
    for name, squared in errors.items():
        rmse, base = squared.mean() ** 0.5, ours.mean() ** 0.5
        doubt = (squared - ours).std() / len(ours) ** 0.5 / (rmse + base)
        print(f"{name:26}  {rmse:.4f}  {rmse - base:+.4f} ± {doubt:.4f}  {seconds[name]:6.1f} s")


if __name__ == "__main__":
    main()
