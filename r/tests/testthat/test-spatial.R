skip_if_not_installed("stars")
skip_if_not_installed("terra")

sst <- cb_open(extdata("sst.recipe"))
model <- cb_open(extdata("model.recipe"))
points <- cbind(lon = c(235, 5, 185), lat = c(45, -85, 5))
truth <- matrix(cb_extract(sst, points, "sst")$sst, nrow = 3, byrow = TRUE)

test_that("terra gets dated layers, north up", {
  raster <- terra::rast(sst, "sst")
  expect_equal(as.vector(terra::ext(raster)), c(0, 360, -90, 90), ignore_attr = TRUE)
  expect_true(terra::is.lonlat(raster))
  expect_equal(as.matrix(terra::extract(raster, points)), truth, ignore_attr = TRUE)
  expect_equal(terra::time(raster[[3]]), as.POSIXct("1981-09-03 12:00", "UTC"))
  expect_equal(terra::extract(raster[[3]], points)[[1]], truth[, 3])
  expect_equal(terra::units(raster), rep("Celsius", 5))
  expect_equal(names(raster)[2], "sst zlev=0 time=1981-09-02 12:00:00")
})

test_that("a window across the first meridian is one piece, and a single cell keeps its size", {
  window <- terra::rast(cb_sel(sst, lon = c(-130, 10), lat = c(-90, 50)), "sst")
  expect_equal(as.vector(terra::ext(window)), c(-130, 10, -90, 50), ignore_attr = TRUE)
  expect_equal(as.matrix(terra::extract(window, cbind(c(-125, 5), c(45, -85)))), truth[1:2, ], ignore_attr = TRUE)
  cell <- terra::rast(cb_sel(sst, lon = 185, lat = 5), "sst")
  expect_equal(as.vector(terra::ext(cell)), c(180, 190, 0, 10), ignore_attr = TRUE)
  expect_error(terra::rast(cb_isel(sst, lat = c(1, 2, 9)), "sst"), "st_as_stars")
})

test_that("stars gets a cube with its CRS, units and dates", {
  cube <- stars::st_as_stars(sst, "sst")
  expect_equal(dim(cube), dim(sst))
  expect_equal(stars::st_get_dimension_values(cube, "lat"), seq(85, -85, by = -10))
  expect_equal(stars::st_get_dimension_values(cube, "time"), cb_read(sst, "time"))
  expect_true(sf::st_is_longlat(cube))
  expect_equal(units::drop_units(units::set_units(cube$sst[24, 5, 1, ], "K")), truth[1, ] + 273.15, ignore_attr = TRUE)
  expect_equal(as.numeric(stars::st_extract(abind::adrop(cube), points)), as.vector(truth))

  uneven <- as.data.frame(stars::st_as_stars(cb_isel(sst, lat = c(1, 2, 14), time = 2), "sst"))
  expect_equal(unique(uneven$lat), c(45, -75, -85))
  expect_equal(as.numeric(uneven$sst[uneven$lon == 235 & uneven$lat == 45]), truth[1, 2])
})

test_that("dates that R lacks are never turned into others", {
  expect_warning(raster <- terra::rast(model), "no dates", class = "chunkbook_warning")
  expect_equal(names(raster)[2], "tas time=2001-02-30 12:00:00")
  expect_true(all(is.na(terra::time(raster))))
  expect_equal(as.Date(terra::time(terra::rast(cb_isel(model, time = 3)))), as.Date("2001-03-01"))
  expect_equal(stars::st_get_dimension_values(stars::st_as_stars(model), "time"), format(cb_read(model, "time")))
})

test_that("two cells across the first meridian lie side by side", {
  pair <- terra::rast(cb_sel(sst, lon = c(-6, 6), lat = c(0, 20)), "sst")
  expect_equal(as.vector(terra::ext(pair)), c(-10, 10, 0, 20), ignore_attr = TRUE)
})

test_that("degrees Celsius with a space are a temperature", {
  cube <- stars::st_as_stars(counting_dataset(list(lon = 1:2, lat = 1:2), list(v = list(units = "degrees C"))))
  expect_equal(as.numeric(units::set_units(min(cube$v), "K")), 274.15)
})
