"""Each contender learns from a split's training file, and predicts its test file."""

from collections.abc import Callable
from pathlib import Path

import catboost
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.command import run_trainer
from benchmarks.tables.catalog import Split, Table

#: Returns a column of values, or a column of probabilities for each class, named as text.
Contender = Callable[[Table, Split], pd.DataFrame]

#: HistGradientBoosting refuses more.
_MOST_CATEGORIES = 255
#: So many average ratings are added to those of each user and film.
_PRIOR_RATINGS = 5
_PROBABILITY = "probability_"


def trainer(table: Table, split: Split) -> pd.DataFrame:
    config = split.train.with_name("model.ini")
    run_trainer("init", split.train, "--label", table.label, "--output", config)
    return trained(config, table, split)


def trained(config: Path, table: Table, split: Split) -> pd.DataFrame:
    run, output = config.with_name("run"), config.with_name("predictions.csv")
    run_trainer("train", config, "--out", run)
    run_trainer("predict", run, split.test, "--output", output)
    predictions = pd.read_csv(output)
    if not table.has_classes:
        return predictions[["prediction"]]
    probabilities = predictions.filter(like=_PROBABILITY)
    return probabilities.rename(columns=lambda name: name.removeprefix(_PROBABILITY))


def hist_gradient_boosting(table: Table, split: Split) -> pd.DataFrame:
    train, labels, test = _features(table, split)
    for name in train.select_dtypes(exclude="number"):
        commonest = train[name].value_counts().index[:_MOST_CATEGORIES]
        for rows in (train, test):
            rows[name] = pd.Categorical(rows[name].where(rows[name].isin(commonest)), commonest)
    kind = HistGradientBoostingClassifier if table.has_classes else HistGradientBoostingRegressor
    model = kind(early_stopping=True, random_state=0).fit(train, labels)
    if table.has_classes:
        return pd.DataFrame(model.predict_proba(test), columns=model.classes_.astype(str))
    return pd.DataFrame(model.predict(test))


def cat_boost(table: Table, split: Split) -> pd.DataFrame:
    train, labels, test = _features(table, split)
    categories = list(train.select_dtypes(exclude="number"))
    train, test = (rows.fillna(dict.fromkeys(categories, "")) for rows in (train, test))
    kind = catboost.CatBoostClassifier if table.has_classes else catboost.CatBoostRegressor
    model = kind(cat_features=categories, verbose=False, allow_writing_files=False)
    model.fit(train, labels)
    if table.has_classes:
        return pd.DataFrame(model.predict_proba(test), columns=model.classes_.astype(str))
    return pd.DataFrame(model.predict(test))


def user_and_film_means(table: Table, split: Split) -> pd.DataFrame:
    """The mean rating, plus an offset for the film and one for the user, both shrunk to 0."""
    train, test = pd.read_csv(split.train), pd.read_csv(split.test)
    mean = train[table.label].mean()
    left, predicted = train[table.label] - mean, pd.Series(mean, test.index)
    for column in ("movieId", "userId"):
        groups = left.groupby(train[column])
        offsets = groups.sum() / (groups.count() + _PRIOR_RATINGS)
        left -= train[column].map(offsets)
        predicted += test[column].map(offsets).fillna(0)
    return predicted.to_frame()


def _features(table: Table, split: Split) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """The peers read no dates, so they get their parts."""
    train, test = pd.read_csv(split.train), pd.read_csv(split.test)
    for rows in (train, test):
        for name in table.dates:
            moments = pd.to_datetime(rows.pop(name), utc=True)
            rows[f"{name}_seconds"] = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
            for part in ("month", "day", "weekday", "dayofyear", "hour", "minute"):
                rows[f"{name}_{part}"] = getattr(moments.dt, part)
    return train.drop(columns=table.label), train[table.label], test.drop(columns=table.label)
