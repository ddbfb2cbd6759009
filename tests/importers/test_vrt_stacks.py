"""Classic VRTs that stack bands, as GDAL writes them, against what GDAL reads from them."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import xarray as xr

import chunkbook

from support import readers
from support.helpers import LAT, day, opened, refusal, saved, write
from support.tiff_files import GRID, image, write_tiff

pytestmark = readers.needs_readers
PACKED = {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -999}


def through_gdal(*jobs):
    """Each job is a VRT's name, its sources and gdalbuildvrt's flags. Returns the values and transform of each."""
    script = Path(readers.__file__).with_name("stack_with_gdal.py")
    transforms = json.loads(readers.run("python", script, json.dumps(jobs)))
    return [(np.load(f"{job[0]}.npy"), transform) for job, transform in zip(jobs, transforms, strict=True)]


def assert_as_in_gdal(variable, values, transform):
    np.testing.assert_allclose(variable.values.reshape(values.shape), values, rtol=1e-6)
    np.testing.assert_allclose(variable.x, transform[0] + transform[1] * (np.arange(values.shape[2]) + 0.5))
    np.testing.assert_allclose(variable.y, transform[3] + transform[5] * (np.arange(values.shape[1]) + 0.5))


def test_stacks_of_tiffs(subtests):
    plain = [write_tiff(f"p{n}.tif", image(seed=n), compress="lzw") for n in range(3)]
    masked = [write_tiff(f"m{n}.tif", image(seed=n), 3 * n, 5 * n, nodata=7 + n) for n in range(3)]
    scaled = write_tiff("s.tif", image(bands=2), nodata=7, bands_have={"scales": [0.5, 2]})
    typed = [write_tiff(f"{dtype}.tif", image(dtype), nodata=9) for dtype in ("u1", "f4", "i2")]
    window = [GRID.c + 60, GRID.f - 900, GRID.c + 1500, GRID.f - 30]
    jobs = [
        ("reordered.vrt", plain[::-1] + plain[:1], []),
        ("shifted.vrt", masked, []),
        ("cut.vrt", masked, ["-te", *map(str, window)]),
        ("scaled.vrt", [scaled, masked[0]], []),
        ("typed.vrt", typed, []),
        ("new nodata.vrt", plain, ["-srcnodata", "5"]),
        ("other nodata.vrt", masked[:1] * 2, ["-vrtnodata", "50"]),
        ("one.vrt", plain[:1], []),
    ]
    for (name, *_), seen in zip(jobs, through_gdal(*jobs), strict=True):
        with subtests.test(name):
            assert_as_in_gdal(opened(name).band_data, *seen)
    stack = opened("reordered.vrt")
    assert stack.band_data.dims == ("band", "y", "x") and stack.band.values.tolist() == [1, 2, 3, 4]
    assert rasterio.CRS.from_wkt(stack.spatial_ref.crs_wkt).to_epsg() == 32633 and stack.x.units == "m"
    xr.testing.assert_equal(opened("one.vrt"), opened(plain[0]))

    chunkbook.build("shifted.vrt").export("back.vrt", bands="band_data")
    np.testing.assert_array_equal(opened("back.vrt").band_data, opened("shifted.vrt").band_data)


def test_stacks_of_netcdf_variables(serve, tmp_path, subtests):
    url = serve(tmp_path).url
    datasets = [day(n, lat=LAT[::-1] if n == 1 else LAT).assign(tasmax=lambda d: d.tas + 5) for n in range(4)]
    datasets[2] = datasets[2].assign_coords(time=("time", [0.0], {"units": "hours since 2020-01-03"}))
    for n, dataset in enumerate(datasets):
        write(f"{n}.nc", dataset.assign_coords(height=2.0), encoding={"tas": {**PACKED, "scale_factor": 0.1 * (n + 1)}})
    levels = xr.concat([day(0, 1), day(0, 1, salt=7)], "level").assign_coords(level=[850, 500])
    write("levels.nc", levels, format="NETCDF3_CLASSIC", encoding={"tas": {"_FillValue": None}})
    series = ["NETCDF:0.nc:tas", 'NETCDF:"1.nc":tas', "vrt://2.nc?sd_name=tas", f'NETCDF:"{tmp_path}/3.nc":tas']
    jobs = [
        ("series.vrt", series, []),
        ("backwards.vrt", series[::-1], []),
        ("levels.vrt", ["levels.nc"], []),
        ("two.vrt", ["NETCDF:0.nc:tas", "NETCDF:0.nc:tasmax"], []),
    ]
    for (name, *_), seen in zip(jobs, through_gdal(*jobs), strict=True):
        with subtests.test(name):
            (variable,) = opened(name).data_vars.values()
            assert_as_in_gdal(variable, *seen)

    tas = opened("series.vrt").tas
    assert tas.dims == ("time", "y", "x") and tas.units == "K" and tas.y.units == "degrees_north"
    assert tas.time.dt.day.values.tolist() == [1, 2, 3, 4] and (tas.height == 2).all()
    assert opened("backwards.vrt").tas.time.dt.day.values.tolist() == [4, 3, 2, 1]
    by_level = opened("levels.vrt")
    assert by_level.level.values.tolist() == [850, 850, 500, 500]
    assert by_level.time.dt.day.values.tolist() == [1, 2, 1, 2]
    assert opened("two.vrt").band_description.values.tolist() == ["tas", "tasmax"]

    remote = Path("series.vrt").read_text().replace(f'"{tmp_path}/', f'"/vsicurl/{url}/')
    Path("remote.vrt").write_text(remote)
    xr.testing.assert_equal(opened(f"{url}/remote.vrt").tas, tas)


def test_an_update_reads_the_vrt_again_from_any_folder(monkeypatch):
    names = [f"vrt://{write(f'{n}.nc', day(n).assign(other=day(n).tas))}?sd_name=tas" for n in range(3)]
    through_gdal(("a.vrt", names[:2], []), ("longer.vrt", names, []))
    recipe = saved("a.vrt")
    os.replace("longer.vrt", "a.vrt")
    os.mkdir("other")
    monkeypatch.chdir("other")
    np.testing.assert_array_equal(chunkbook.update(recipe).to_xarray().tas, day(0, 1, 2).tas[:, ::-1])
    write("0.nc", day(9))
    assert "its source '0.nc' may be" in refusal("../a.vrt")


def test_bands_of_variables_in_a_multidimensional_vrt():
    write("a.nc", day(0, 1).assign(other=day(0, 1).tas))
    with h5py.File("b.h5", "w") as file:
        file["Data Fields/t"] = day(5, 6).tas.values
    sources = ""
    for n, name in enumerate(
        ["vrt://NETCDF:a.nc:tas", "vrt://a.nc?sd_name=tas", "HDF5:a.nc://tas", 'HDF5:"b.h5"://Data_Fields/t']
    ):
        sources += f"<Source><SourceFilename>{name}</SourceFilename><SourceBand>{2 - n % 2}</SourceBand>"
        sources += f'<SourceView>[newaxis,...]</SourceView><DestSlab offset="{n},0,0"/></Source>'
    dims = "".join(f'<Dimension name="d{size}" size="{size}"/>' for size in (4, 5, 6))
    array = f'<Array name="v"><DataType>Float32</DataType>{dims}{sources}</Array>'
    Path("a.vrt").write_text(f'<VRTDataset><Group name="/">{array}</Group></VRTDataset>')
    expected = json.loads(readers.run("gdalmdiminfo", "-detailed", "-array", "v", "a.vrt"))["values"]
    np.testing.assert_allclose(opened("a.vrt").v, expected, rtol=1e-6)


def test_what_is_no_plain_stack_is_refused():
    a = write_tiff("a.tif", image(), bands_have={"units": ["m"]})
    beside = write_tiff("beside.tif", image(), column=37, bands_have={"units": ["m"]})
    coarse = write_tiff("coarse.tif", image(), transform=GRID * rasterio.Affine.scale(2))
    feet = write_tiff("feet.tif", image(), bands_have={"units": ["ft"]})
    masked = write_tiff("masked.tif", image(), nodata=5, bands_have={"units": ["m"]})
    refusals = {
        "resampling, as of": ([a, coarse], []),
        "neither the file's nor the band's": ([a, beside], ["-srcnodata", "5", "-vrtnodata", "6"]),
        "not added to all files alike": ([a, beside], ["-vrtnodata", "5 6"]),
        "a.tif: for 'band_data', its band has": ([masked, a], ["-srcnodata", "5"]),
        "feet.tif  units = 'ft'\nCorrect the VRT": ([a, beside, feet], []),
        "a mosaic": ([a, beside], None),
    }
    through_gdal(*[(f"{n}.vrt", *job) for n, job in enumerate(refusals.values())], ("plain.vrt", [a], []))
    for n, said in enumerate(refusals):
        assert said in refusal(f"{n}.vrt")

    plain = Path("plain.vrt").read_text()
    changes = {
        "converting int16": (' dataType="Int16"', ' dataType="Byte"'),
        "<ScaleRatio> in <SimpleSource>": ("</SourceBand>", "</SourceBand><ScaleRatio>2</ScaleRatio>"),
        "a VRTDerivedRasterBand": (' band="1"', ' band="1" subClass="VRTDerivedRasterBand"'),
        "another size": ('RasterXSize="37"', 'RasterXSize="38"'),
        "no band 2": (">1</SourceBand>", ">2</SourceBand>"),
        "x runs along the rows": ('Mapping="1,2"', 'Mapping="2,1"'),
    }
    for said, (old, new) in changes.items():
        Path("changed.vrt").write_text(plain.replace(old, new))
        assert said in refusal("changed.vrt")
    with pytest.raises(chunkbook.UsageError, match=r"plain\.vrt: a lazy build cannot take a VRT"):
        chunkbook.build("plain.vrt", lazy=True)
