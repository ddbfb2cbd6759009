sst <- cb_open(extdata("sst.recipe"))

sst_from <- function(refs, output = tempfile(fileext = ".recipe"), attrs = list(sst = cb_attrs(sst, "sst")), ...) {
  coords <- sapply(names(dim(sst)), cb_read, x = sst, simplify = FALSE)
  stored <- list(dims = names(coords), chunks = c(36, 18, 1, 1), type = "<i2", codecs = c("shuffle", "deflate"))
  cb_from_refs(refs, output, coords, list(sst = stored), attrs, ...)
}

test_that("byte ranges make a recipe again, with gaps where there are none", {
  refs <- cb_refs(sst, "sst")
  expect_equal(cb_read(sst_from(refs[5:1, ])), cb_read(sst, "sst"))
  expect_equal(cb_read(sst_from(refs), "time"), cb_read(sst, "time"))
  expected <- cb_read(sst, "sst")
  expected[, , , 2] <- NA
  expect_equal(cb_read(sst_from(refs[-2, ])), expected)
})

test_that("byte ranges that make no sense are refused, and leave no file", {
  refs <- cb_refs(sst, "sst")
  output <- tempfile(fileext = ".recipe")
  expect_error(sst_from(transform(refs, time = time - 1), output), "from 1 to 5")
  expect_error(sst_from(transform(refs, time = NULL), output), "start at the same cell")
  expect_error(sst_from(transform(refs, offset = 1e9), output), "19810901.nc: ends before")
  expect_error(sst_from(transform(refs, location = "https://me:hush@host/a.nc"), output), "^the URL of https://host/")
  expect_error(sst_from(refs[-2, ], output, attrs = list()), "_FillValue")
  expect_error(sst_from(refs, output, attrs = list(sst = list("_FillValue" = 1e20))), "does not fit")
  expect_false(file.exists(output))
  sst_from(refs, output)
  expect_error(sst_from(refs, output), "overwrite = TRUE")
})

test_that("a missing command says how to get it", {
  withr::local_options(chunkbook.command = "no-such-program")
  expect_error(cb_build(oisst_files()), "Install the Python package", class = "chunkbook_usage_error")
})

skip_if(Sys.which("chunkbook") == "", "the command is not installed")

test_that("a recipe is built, updated, exported and converted", {
  withr::local_dir(withr::local_tempdir())
  dir.create("-é days")
  file.copy(oisst_files()[1:3], "-é days")
  built <- cb_build("-é days/*.nc", "a.recipe", units = c(sst = "K"), attr = list(sst = list(comment = "--x; $y")))
  expect_equal(cb_read(built, "sst"), cb_read(cb_isel(sst, time = 1:3), "sst") + 273.15, tolerance = 1e-6)
  expect_equal(cb_attrs(built, "sst")$comment, "--x; $y")

  file.copy(oisst_files()[4], "-é days")
  file.remove(file.path("-é days", basename(oisst_files()[1])))
  expect_warning(updated <- cb_update(built), "1 file gone", class = "chunkbook_warning")
  changes <- lapply(attr(updated, "changes"), basename)
  expect_equal(changes[c("new", "gone")], list(new = "oisst-19810904.nc", gone = "oisst-19810901.nc"))

  expect_true(file.exists(cb_export(updated, "a.json")$output))
  cb_convert("a.recipe", "a.zarr", chunks = c(time = 2, lat = 7))
  expect_equal(cb_read(cb_build("a.zarr"), "sst"), cb_read(updated, "sst"), tolerance = 1e-6)
  expect_error(cb_export(cb_isel(updated, time = 1), "b.json"), "would ignore this selection")
})

test_that("labels from R are kept in the recipe", {
  dates <- as.Date("2001-01-05") - 0:1
  built <- cb_build(oisst_files()[1:2], coords = list(time = dates, station = c("007", "010")))
  expect_equal(as.Date(cb_read(built, "time")), rev(dates))
  expect_equal(cb_read(built, "station"), c("010", "007"))
  expect_equal(cb_read(built, "sst"), cb_read(cb_isel(sst, time = 2:1), "sst"))
  expect_equal(cb_read(cb_update(built), "time"), cb_read(built, "time"))
  instants <- as.POSIXct("2001-01-01 06:00", "Asia/Tokyo") + 0:1
  built <- cb_build(oisst_files()[1:2], coords = list(time = instants))
  expect_equal(as.numeric(cb_read(built, "time")), as.numeric(instants))
})

test_that("the command's refusals are conditions", {
  empty <- withr::local_tempfile(fileext = ".nc", lines = "")
  error <- expect_error(cb_build(c(oisst_files(), empty)), "--on-error skip", class = "chunkbook_build_error")
  expect_equal(basename(error$files), basename(empty))
  expect_warning(cb_build(c(oisst_files(), empty), on_error = "skip"), "skipped 1 file")
  expect_error(cb_build(oisst_files(), colour = "red"), "--colour", class = "chunkbook_usage_error")
  expect_error(cb_update("absent.recipe"), class = "chunkbook_source_not_found")
})

test_that("durations as labels keep their length", {
  x <- counting_dataset(list(lead = as.difftime(1:2, units = "days")))
  expect_equal(as.vector(cb_read(cb_sel(x, lead = as.difftime(48, units = "hours")), "v")), 2)
})
