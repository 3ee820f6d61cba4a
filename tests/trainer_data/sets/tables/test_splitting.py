import pytest

import trainer


def held_back(model, frame):
    rows = list(model.data.preprocessing().validation_rows)
    return frame.drop(index=rows), frame.loc[rows]


def test_a_group_is_on_one_side_whatever_the_order_of_rows(shop, typed):
    shop["till"] = [f"till {row % 37}" for row in range(400)]
    sides = []
    for frame in (shop, shop[::-1].reset_index(drop=True)):
        frame.to_csv("shop.csv", index=False)
        model = typed("validation_split = 0.25 | group = till")
        train, valid = held_back(model, frame)
        assert not set(train.till) & set(valid.till)
        assert abs(len(valid) - 100) <= 6
        assert "till" not in [column.name for column in model.data.table_columns()]
        sides.append(set(valid.till))
    assert sides[0] == sides[1]


@pytest.mark.parametrize("written", ["%Y-%m-%d", "%d.%m.%Y"])
def test_the_latest_rows_validate(shop, typed, written):
    shop.to_csv("shop.csv", index=False, date_format=written)
    train, valid = held_back(typed("validation_split = 0.25 | time = day"), shop)
    assert train.day.max() < valid.day.min()
    assert abs(len(valid) - 100) <= 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [("time = price", r'shop.csv:2: "" in the column "price" is no time'), ("group = one", "same")],
)
def test_what_cannot_split_is_named(shop, typed, keys, message):
    shop.assign(one=1).to_csv("shop.csv", index=False)
    with pytest.raises(trainer.DataError, match=message):
        typed(f"validation_split = 0.25 | {keys}").fit()
