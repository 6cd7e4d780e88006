import numpy as np

from medssl.workflows.cases.subgroups import by_values, subgroups


def test_a_band_of_size_holds_its_lower_edge_whether_measured_or_from_a_column():
    sizes = [3.9, 4, 8, 30]
    measured = subgroups("size", [{}] * 4, np.array(sizes))
    assert measured.names == ("under 4", "4 to under 6", "8 to under 15", "15 and over")
    assert subgroups("diameter_mm", [{"diameter_mm": size} for size in sizes]).names == measured.names


def test_a_scanner_is_the_headers_manufacturer_and_model_unless_a_column_names_it():
    header = [{"manufacturer": "GE", "scanner_model": "LightSpeed"}] * 10 + [{}]
    assert subgroups("scanner", header).names == ("GE LightSpeed", "not recorded")
    assert subgroups("scanner", [each | {"scanner": "CT 2"} for each in header]).names == ("CT 2",)


def test_a_value_is_not_named_if_one_patient_has_all_its_cases():
    found = by_values(["Doe"] * 12 + ["north"] * 10, np.r_[np.zeros(12, int), 1:11])
    assert found.names == ("north", "rarer values")
    assert found.codes.tolist() == [1] * 12 + [0] * 10


def test_the_lowest_number_is_its_own_band_where_most_cases_have_it():
    assert by_values([0.0] * 90 + list(range(5, 17))).names == ("under 5", "5 and over")
