"""The file names of the big satellite products, which say for certain when an observation began."""

import re
from datetime import datetime

from chunkbook.combine.dates.patterns import date_from_fields

# The groups of these patterns are named by their strftime codes.
_DAY = r"(?P<Y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)"
_DAY_OF_YEAR = r"(?P<Y>(?:19|20)\d\d)(?P<j>\d{3})"
_CLOCK = r"(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)"
_TENTHS = r"(?P<f>\d)"
_START = r"(?<![A-Za-z\d])"

_PRODUCTS = [
    re.compile(pattern)
    for pattern in (
        # MODIS, and VIIRS from NASA: MOD04_L2.A2020060.0630.061.2020061011753.hdf
        rf"\.A{_DAY_OF_YEAR}(?:\.(?P<H>\d\d)(?P<M>\d\d))?\.",
        # Their ocean colour: T20101212010151.L3m_MO_SST.nc has a first and a last day, A2010121063000.L2 a time
        rf"{_START}[A-Z]{_DAY_OF_YEAR}(?:\d{{7}}(?=\.L3)|{_CLOCK}(?=\.L[12]))",
        # What AppEEARS cuts out of them, and GEDI: MOD13Q1.061_NDVI_doy2020049000000_aid0001.tif
        rf"(?:_doy|GEDI\d\d_[A-Z]_){_DAY_OF_YEAR}{_CLOCK}_",
        # VIIRS from NOAA: SVI01_npp_d20200229_t0630123_e0631365_b43210_c20200229081500123456_noac_ops.h5
        rf"_d{_DAY}_t{_CLOCK}{_TENTHS}_e\d",
        # Its retrievals: JRR-AOD_v3r2_n21_s202002290630123_e202002290631365_c202002290715000.nc
        rf"_s{_DAY}{_CLOCK}{_TENTHS}_e\d",
        # GOES-R: OR_ABI-L2-CMIPF-M6C13_G16_s20200600630216_e20200600639535_c20200600640025.nc
        rf"_G\d\d_s{_DAY_OF_YEAR}{_CLOCK}{_TENTHS}(?!\d)",
        # Earlier GOES: goes13.2015.060.063018.BAND_04.nc
        rf"goes\d\d\.(?P<Y>\d{{4}})\.(?P<j>\d{{3}})\.{_CLOCK}\.",
        # HLS: HLS.S30.T10SEG.2020060T185321.v2.0.B04.tif
        rf"HLS\.[LS]\d\d\.T\w{{5}}\.{_DAY_OF_YEAR}(?:T{_CLOCK})?\.",
        # Landsat collections: LC08_L2SP_015033_20200229_20200822_02_T1_SR_B4.TIF
        rf"{_START}L[COTEM]0\d_\w{{2,4}}_\d{{6}}_{_DAY}_",
        # Landsat before them: LC80150332013100LGN00_B4.TIF
        rf"{_START}L[COTEM]\d{{7}}{_DAY_OF_YEAR}[A-Z]{{3}}\d\d",
        # Sentinel-2 until 2016: S2A_OPER_PRD_MSIL1C_PDMC_20161007T104254_R121_V20150830T082006_20150830T082754
        rf"{_START}S2[AB]_(?:OPER|USER)_\w+_V{_DAY}T{_CLOCK}",
        # Sentinel-1, -2, -3 and -5P: S2A_MSIL2A_20200229T103021_N0500_R108_T32TMT_20230624T101500
        rf"{_START}S[1235][A-DP]_(?!OPER|USER)[A-Z\d_]*?_{_DAY}T{_CLOCK}",
        # The images inside Sentinel-1: s1a-iw-grd-vv-20200229t053012-20200229t053037-031460-039f5a-001.tiff
        rf"{_START}s1[a-d]-[-a-z\d]*?-{_DAY}t{_CLOCK}",
        # GPM, whose algorithms are dated too: 2A.GPM.Ku.V6-20160118.20141206-S095002-E095137.004383.V04A.HDF5
        rf"\.{_DAY}-S{_CLOCK}-E\d",
        # TRMM's three-hourly rain: 3B42.20200131.06.7.HDF
        rf"3B42\.{_DAY}\.(?P<H>\d\d)\.",
    )
]
_ONLY_PROCESSING_DATE = re.compile(r"S2[AB]_(?:OPER|USER)_(?!\w+_V\d{8}T)")
"""The granules of Sentinel-2 until 2016."""


def observation_time(name: str) -> tuple[datetime, str] | None:
    """Return the time in the name of a known product's file and how it is written there, or None for other names."""
    for product in _PRODUCTS:
        if match := product.search(name):
            fields = {code: digits for code, digits in match.groupdict().items() if digits}
            if date := date_from_fields(fields):
                return date, name[match.start("Y") : max(map(match.end, fields))]
    return None


def has_only_processing_date(name: str) -> bool:
    """Return whether a name is of a product that is known not to say when it was observed."""
    return _ONLY_PROCESSING_DATE.search(name) is not None
