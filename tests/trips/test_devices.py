"""What a phone reports about its fixes, against its own habits and the fleet's."""

import numpy as np
import pytest

from tests.support.orders import flagged, honest_city, scan, signals_of


@pytest.fixture
def phones():
    city = honest_city()
    rng, sizes = np.random.default_rng(0), city.t.map(len)
    fields = {"accuracy": (3, 20), "altitude": (10, 40), "speed": (0, 15)}
    columns = {name: [rng.uniform(*span, size) for size in sizes] for name, span in fields.items()}
    return city.assign(**columns, imei="phone of " + city.driver_id, is_mock=False)


def edited(trips, rows, **factors):
    for name, (factor, offset) in factors.items():
        trips[name] = [x * factor + offset if row in rows else x for row, x in trips[name].items()]
    return trips


def scores(trips):
    return {each.subject: each.score for each in signals_of("device", trips).signals}


def test_a_mock_flag_an_impossible_accuracy_or_two_lesser_signs_flag_a_trip(phones, tmp_path):
    mock, exact, frozen, flat = phones.index[phones.length_m > 4_000][:4]
    phones.loc[mock, "is_mock"] = True
    edited(phones, [exact], accuracy=(0, 0.1))
    edited(phones, [frozen, flat], altitude=(0, 25))
    run = scan(edited(phones, [frozen], accuracy=(0, 5)), tmp_path)
    assert flagged(run) == dict.fromkeys(phones.trip_id[[mock, exact, frozen]], "Fake GPS")
    assert 0.05 <= run.scores["score_device"][flat].as_py() < 0.5
    signs = run.case(phones.trip_id[frozen]).evidence[0].rows
    assert set(signs.Sign[signs["This trip"] == "Yes"]) == {"Frozen altitude", "Frozen accuracy"}


def test_a_phone_that_never_sends_a_field_is_not_suspect_for_it(phones):
    theirs = phones.index[phones.driver_id == "D001"]
    assert not scores(edited(phones, theirs, altitude=(0, 0), speed=(0, 0), accuracy=(0, 5)))


def test_nor_is_a_fleet_of_precise_receivers_or_one_with_every_flag_set(phones):
    assert not scores(edited(phones, phones.index, accuracy=(0.01, 0), altitude=(np.nan, 0)))
    found = signals_of("device", phones.assign(is_mock=True))
    assert not found.signals
    assert "mock-location flag" in found.notes[0]


def test_one_device_under_many_accounts_accuses_each(phones):
    rows = phones.drop_duplicates("driver_id").index[:4]
    phones.loc[rows, "imei"] = "one"
    found = signals_of("device", phones).signals
    assert {each.subject.driver_id: each.flags for each in found} == {
        phones.driver_id[row]: (row,) for row in rows
    }
    phones.loc[rows, "imei"] = "unknown"
    assert not scores(phones)


def test_devices_that_belong_to_cars_accuse_nobody(phones):
    assert not scores(phones.assign(imei=[f"cab {row % 30}" for row in phones.index]))
