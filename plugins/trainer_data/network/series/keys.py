"""The keys that make a table a time series. A forecaster's sections take their shapes from them."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from trainer.api import ConfigError, Context, Count, DataSet, Field

#: Where a run remembers the seasons of the calendar.
SEASONS = "seasons"

Rows = Literal["window", "last", "ahead", "both"]


class SeriesKeys(DataSet):
    time: tuple[str, ...] = Field(
        (),
        description="The column with each row's date or number, or several such as `year, month`. "
        "Windows follow it, and `validation_split` holds back the latest rows.",
    )
    series: tuple[str, ...] = Field(
        (), description="The columns that tell several series apart. No window crosses them."
    )
    window: Count | None = Field(
        None, description="Makes each sample a sequence of this many consecutive rows."
    )
    horizon: int = Field(
        1, ge=0, lt=2**31, description="How many rows after a window's last row its label stands."
    )
    forecast: Annotated[Count, Field(le=100_000)] | None = Field(
        None, description="The steps after a window that a section of `type = forecast` predicts."
    )
    season: tuple[Count, ...] = Field(
        (),
        description="The steps after which a pattern recurs, or several such as `24, 168`. The "
        "first is that of MASE. 1 is none. By default, what the calendar has for the step.",
    )
    known: tuple[str, ...] = Field(
        (), description="For `forecast`: the columns that are known ahead, such as a price."
    )
    max_gap: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="For `forecast`: so many absent steps in a row are missing values, and no gap. "
        "By default 0 or, for business days, holidays of up to 4 days.",
    )

    @model_validator(mode="after")
    def _series_keys_agree(self) -> Self:
        given = self.model_fields_set
        for key in ("horizon", "series", "forecast"):
            if key in given and self.window is None:
                raise ValueError(f"{key} needs a window")
        if {"horizon", "forecast"} <= given:
            raise ValueError("forecast predicts every step, so it takes no horizon")
        for key in ("known", "max_gap"):
            if key in given and not self.forecast:
                raise ValueError(f"{key} needs the key forecast")
        if self.forecast and max([1, *self.season]) >= (self.window or 0):
            raise ValueError("window must be longer than a step, and than each season")
        if self.max_gap and not self.time:
            raise ValueError("max_gap needs the key time")
        if self.season and not self.follows_time:
            raise ValueError("season needs a window, and time, series or forecast")
        if self.time and not (self.window or self.validation_split):
            raise ValueError("time needs a validation_split or a window")
        return self

    @property
    def follows_time(self) -> bool:
        """With `window` alone, the rows are taken as they come."""
        return bool(self.window and (self.time or self.series or self.forecast))

    def offsets(self, rows: Rows) -> tuple[int, int]:
        """The first and the last of those steps, counted from the window's last."""
        first = {"last": 0, "ahead": 1}.get(rows, 1 - (self.window or 1))
        return first, (self.forecast or 0) if rows in ("ahead", "both") else 0


def is_forecast(context: Context) -> bool:
    return isinstance(context.train_set, SeriesKeys) and bool(context.train_set.forecast)


def forecast_keys(context: Context) -> SeriesKeys:
    """Those of the training set, which has a `window` and a `forecast`."""
    keys = context.train_set
    if not (isinstance(keys, SeriesKeys) and keys.forecast):
        raise ConfigError(
            "needs a valid table as [train_set], with the keys window and forecast.", "type"
        )
    return keys
