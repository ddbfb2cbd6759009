from chunkbook.cf.units import ratio_key, unit_key


def test_unit_spellings():
    spellings = [
        ["K", "kelvin", "Kelvin", "degK", "degrees_K", "deg K"],
        ["degC", "Celsius", "degrees_Celsius", "°C", "degree_C", "deg C"],
        ["m s-1", "m/s", "m s**-1", "m.s-1", "meters/second", "metres per second", "m s^-1", "m·s⁻¹"],
        ["kg m-2 s-1", "kg/m2/s", "kg m**-2 s**-1", "kg/m^2/s", "kg/(m2 s)", "s-1 kg m-2"],
        ["hPa", "mbar", "millibars", "mb"],
        ["1", "", "dimensionless", "(0 - 1)", "kg/kg"],
        ["1e-3", "0.001", "1.e-3", "10^-3"],
        ["W m-2", "W/m2", "Wm-2"],
        ["psu", "PSU"],
        ["%", "percent"],
        ["s-1", "1/s", "/s"],
        *[[unit] for unit in ["Pa", "mm", "Mm", "ms", "m", "S", "s", "1e-6", "10 m", "W/m2 K", "W m-2 K", "C"]],
    ]
    keys = [{unit_key(spelling) for spelling in same} for same in spellings]
    assert [len(key) for key in keys] == [1] * len(keys)
    assert len(set.union(*keys)) == len(keys)


def test_ratios_of_different_things_differ():
    assert ratio_key("kg/kg") == ratio_key("kg kg-1") != ratio_key("mol/mol")
    assert ratio_key("1") is None
