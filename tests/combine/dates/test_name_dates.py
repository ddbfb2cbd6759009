"""The date in a file's name is read in one way, settled by the file's own word, or refused."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import chunkbook
from chunkbook.combine import find_dates

from support.helpers import day, opened, refusal, write

TIMES = pd.to_datetime(["2011-02-28T06:30:21", "2011-02-28T18:05:00", "2012-11-01T00:45:59"])
LATER = pd.to_datetime(["2023-06-24T10:15:00", "2021-01-01T01:01:01", "2022-03-03T03:03:03"])


def dates_in(names):
    found = find_dates(names, years=True)
    return found and pd.to_datetime(found.dates).tolist()


def scenes(names, starts=None):
    attrs = [{"time_coverage_start": start} for start in starts] if starts else [{}] * len(names)
    return [write(name, xr.Dataset({"v": ("x", [n])}, attrs=attrs[n])) for n, name in enumerate(names)]


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("MOD04_L2.A{t:%Y%j.%H%M}.061.{p:%Y%j%H%M%S}.hdf", "min"),
        ("VNP02IMG.A{t:%Y%j.%H%M}.002.{p:%Y%j%H%M%S}.nc", "min"),
        ("MOD09GA.A{t:%Y%j}.h14v17.006.{p:%Y%j%H%M%S}.hdf", "D"),
        ("T{t:%Y%j}{t:%Y}365.L3m_MO_SST4_sst4_4km.nc", "D"),
        ("A{t:%Y%j%H%M%S}.L2_LAC_OC.nc", "s"),
        ("AQUA_MODIS.{t:%Y%m%dT%H%M%S}.L2.OC.nc", "s"),
        ("SVI01_npp_d{t:%Y%m%d_t%H%M%S}0_e0631365_b43210_c{p:%Y%m%d%H%M%S%f}_noac_ops.h5", "s"),
        ("JRR-AOD_v3r2_n21_s{t:%Y%m%d%H%M%S}0_e{t:%Y%m%d}2359590_c{p:%Y%m%d%H%M%S}0.nc", "s"),
        ("OR_ABI-L2-CMIPF-M6C13_G16_s{t:%Y%j%H%M%S}0_e{t:%Y%j}2359590_c{p:%Y%j%H%M%S}0.nc", "s"),
        ("MOD13Q1.061_NDVI_doy{t:%Y%j}000000_aid0001.tif", "D"),
        ("OMI-Aura_L2-OMNO2_{t:%Ym%m%dt%H%M}-o12345_v003-{p:%Ym%m%dt%H%M%S}.he5", "min"),
        ("goes13.{t:%Y.%j.%H%M%S}.BAND_04.nc", "s"),
        ("HLS.S30.T10SEG.{t:%Y%jT%H%M%S}.v2.0.B04.tif", "s"),
        ("HLS.L30.T10SEG.{t:%Y%j}.v1.4.hdf", "D"),
        ("LC08_L2SP_201012_{t:%Y%m%d}_{p:%Y%m%d}_02_T1_SR_B4.TIF", "D"),
        ("LE07_CU_002010_{t:%Y%m%d}_{p:%Y%m%d}_C01_V01_SRB2.tif", "D"),
        ("LT5015033{t:%Y%j}GNC01_B4.TIF", "D"),
        ("S2A_MSIL2A_{t:%Y%m%dT%H%M%S}_N0500_R108_T32TMT_{p:%Y%m%dT%H%M%S}.tif", "s"),
        ("S2A_OPER_PRD_MSIL1C_PDMC_{p:%Y%m%dT%H%M%S}_R121_V{t:%Y%m%dT%H%M%S}_{t:%Y%m%d}T235959.tif", "s"),
        ("T32TMT_{t:%Y%m%dT%H%M%S}_B04_10m.tif", "s"),
        ("s1a-iw-grd-vv-{t:%Y%m%dt%H%M%S}-{t:%Y%m%d}t235959-031460-039f5a-001.tiff", "s"),
        ("S5P_OFFL_L2__NO2____{t:%Y%m%dT%H%M%S}_{t:%Y%m%d}T235959_12345_01_010302_{p:%Y%m%dT%H%M%S}.nc", "s"),
        ("2A.GPM.Ku.V6-20160118.{t:%Y%m%d-S%H%M%S}-E235959.004383.V04A.HDF5", "s"),
        ("{t:%Y%m%d%H%M%S}-JPL-L4_GHRSST-SSTfnd-MUR-GLOB-v02.0-fv04.1.nc", "s"),
        ("KTLX{t:%Y%m%d_%H%M%S}_V06.nc", "s"),
        ("radar.{t:%Y%m%d.%H%M}.nc", "min"),
        ("radar_{t:%Y%m%d-%H%M}_c{p:%Y%m%d}.nc", "min"),
        ("radar_{t:%Y-%m-%d_%H-%M}.nc", "min"),
        ("radar {t:%Y-%m-%d %H:%M}.nc", "min"),
        ("radar_{t:%Y-%m-%dT%H-%M-%S}Z.nc", "s"),
        ("CG{t:%Y%j_%H%M%S}h_usfc.nc", "s"),
        ("run.{t:%Y%m%d.t%H}z.nc", "h"),
        ("run_{t:%Y%m%d_%H}.nc", "h"),
        ("sst_{t:%d%b%Y}.nc", "D"),
        ("sst_{t:%Y-%m-%d}_{t:%Y}-12-31.nc", "D"),
        ("sst_{t:%Y%m%d}{t:%Y}1231.nc", "D"),
        ("rain_{t:%Y%m%d}_24h.nc", "D"),
        ("ndvi_{t:%Y%m%d}_0500m.tif", "D"),
        ("ndvi_{t:%Y%m%d}_T10SEG.tif", "D"),
        ("z_{t:%Y%m%d}_0500.nc", "D"),
        ("sst_{t:%Y%m%d}_0001.nc", "D"),
        ("sst_{t:%Y%m%d}_01.nc", "D"),
    ],
)
def test_names_that_have_one_reading(name, precision):
    assert dates_in([name.format(t=t, p=p) for t, p in zip(TIMES, LATER, strict=True)]) == list(TIMES.floor(precision))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a_20200101_1200.nc", "a_20200102_1200.nc"], ["2020-01-01T12", "2020-01-02T12"]),
        (["a_20200101_0000.nc", "a_20200101_0015.nc"], ["2020-01-01T00:00", "2020-01-01T00:15"]),
        ([f"2020-01-0{n}T06:00:00+02:00.nc" for n in (1, 2)], ["2020-01-01T04", "2020-01-02T04"]),
        (["a_20200101.nc", "b_2020-01-02.nc"], ["2020-01-01", "2020-01-02"]),
        (["chirps-v2.0.2020.01.tif", "chirps-v2.0.2020.02.tif"], ["2020-01", "2020-02"]),
        (["a_202001_c20240101.nc", "a_202002_c20240105.nc"], ["2020-01", "2020-02"]),
        (["G16_s20181830433404.nc", "G16_s20181830433216.nc"], None),
        (["a_20200101.nc", "a_20200101T06.nc"], None),
        (["a_20200101_0500.nc", "a_20200101_0850.nc"], None),
        (["a_20200101_0001.nc", "a_20200101_0002.nc"], None),
        (["a_20200101123.nc", "a_20200101126.nc"], None),
        (
            [f"S2A_OPER_MSI_L1C_TL_EPA__2016100{n}T204405_B04.tif" for n in (6, 7)],
            None,
        ),
    ],
)
def test_series_of_names(names, expected):
    assert dates_in(names) == (expected and pd.to_datetime(expected).tolist())


def test_goes_counts_tenths_of_a_second():
    names = ["OR_GLM-L2-LCFA_G16_s20181830433404_e.nc", "OR_GLM-L2-LCFA_G16_s20181830433216_e.nc"]
    assert dates_in(names) == [pd.Timestamp("2018-07-02T04:33:40.4"), pd.Timestamp("2018-07-02T04:33:21.6")]


DOUBTFUL = {
    "two days of the year": (["x20101212010151.nc", "x20111212011151.nc"], ["2010-05-01", "2011-05-01"]),
    "a date and a time": (["x20101212010151.nc", "x20111212011151.nc"], ["2010-12-12T01:01:51", "2011-12-12T01:11:51"]),
    "short years": (["200103.nc", "200104.nc"], ["2020-01-03", "2020-01-04"]),
    "months": (["200103.nc", "200104.nc"], ["2001-03-01", "2001-04-01"]),
    "day first": (["01-02-2020.nc", "01-02-2021.nc"], ["2020-02-01", "2021-02-01"]),
    "month first": (["01-02-2020.nc", "01-03-2020.nc"], ["2020-01-02", "2020-01-03"]),
    "month and year": (["Jul2020.nc", "Jul2021.nc"], ["2020-07-01", "2021-07-01"]),
    "processed first": (["p20240105_20200101.nc", "p20240101_20200102.nc"], ["2020-01-01", "2020-01-02"]),
    "a version first": (["v20190101_20200101.nc", "v20190101_20200102.nc"], ["2020-01-01", "2020-01-02"]),
    "a year, then processed": (["lc_2001_c20240105.nc", "lc_2002_c20240101.nc"], ["2001-01-01", "2002-01-01"]),
    "the first minutes": (["a_20200101_0001.nc", "a_20200101_0002.nc"], ["2020-01-01T00:01", "2020-01-01T00:02"]),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_the_files_settle_what_their_names_leave_open(name):
    names, starts = DOUBTFUL[name]
    assert "coord=" in refusal(scenes(names))
    ours = opened(scenes(names, starts))
    assert_array_equal(ours.time, np.array(starts, "M8[ns]"))
    assert_array_equal(ours.v[:, 0], [0, 1])


def test_a_name_that_has_only_a_processing_date():
    files = scenes(["sst_20240105.nc", "sst_20240101.nc"], ["2020-01-01", "2020-01-02"])
    assert "attr:time_coverage_start" in refusal(files)


@pytest.mark.parametrize(
    "starts",
    [["2019-12-31T21:10", "2020-01-08T22:00"], ["2019-12-25", "2020-01-02"], ["1981-09-01", "1981-09-01"]],
    ids=["by orbits", "named by its end", "left from a template"],
)
def test_a_plain_name_keeps_its_date(starts):
    assert opened(scenes(["a_20200101.nc", "a_20200109.nc"], starts)).time.dt.day.values.tolist() == [1, 9]


def test_the_number_of_a_tile_is_no_time_of_day():
    for step in (0, 1):
        for west, number in ((0, "1010"), (2, "1011")):
            write(f"2020010{step + 1}_{number}.nc", day(step, lon=np.arange(2.0) + west).isel(time=0, drop=True))
    assert_array_equal(opened("*.nc").tas, day(0, 1, lon=np.arange(4.0)).tas)


def test_an_update_reads_names_as_the_build_did():
    names, starts = DOUBTFUL["short years"]
    scenes(names, starts)
    chunkbook.build("*.nc").save("a.recipe")
    write("200105.nc", xr.Dataset({"v": ("x", [2])}, attrs={"time_coverage_start": "2020-01-05"}))
    chunkbook.update("a.recipe")
    assert_array_equal(xr.open_dataset("a.recipe").time, pd.date_range("2020-01-03", periods=3))


@pytest.mark.parametrize("written", ["%y%m%d.nc", "%d-%m-%Y.nc", "p%m%d2024_%Y%m%d.nc", "%Y%m%d_0100.nc"])
@pytest.mark.parametrize("settled_by", ["attribute", "pattern"])
def test_a_lazy_build_reads_names_as_a_full_one_does(written, settled_by):
    times = pd.date_range("2020-01-01T01" if "0100" in written else "2020-01-01", periods=5)
    starts = list(times.strftime("%Y-%m-%dT%H:%M")) if settled_by == "attribute" else None
    pattern = written.removeprefix("p%m%d2024").replace("0100", "%H%M")
    ours = opened(scenes(times.strftime(written), starts), lazy=True, coord=None if starts else {"time": pattern})
    assert_array_equal(ours.time, times)
    assert_array_equal(ours.v[:, 0], range(5))
