skip_if_not_installed("ncdf4")

sst <- cb_open(extdata("sst.recipe"))
model <- cb_open(extdata("model.recipe"))
by_ncdf4 <- simplify2array(lapply(oisst_files(), function(file) {
  opened <- ncdf4::nc_open(file)
  on.exit(ncdf4::nc_close(opened))
  ncdf4::ncvar_get(opened, "sst")
}))
values <- function(x) as.vector(cb_read(x, "sst"))
days <- function(x) format(cb_read(x, "time"), "%d")

test_that("a variable is what ncdf4 reads, in its order", {
  expect_equal(dim(sst), c(lon = 36, lat = 18, zlev = 1, time = 5))
  expect_equal(names(sst), c("sst", "anom"))
  expect_equal(dim(cb_read(sst, "sst")), dim(sst))
  expect_equal(cb_read(sst, "sst", drop = TRUE), by_ncdf4, ignore_attr = "names")
  expect_equal(cb_read(sst, "time"), as.POSIXct("1981-09-01 12:00", "UTC") + 86400 * 0:4)
  expect_output(print(sst), "5 files.*time +5 +1981-09-01 12:00:00 to 1981-09-05.*sst +\\[lon, lat, zlev, time\\]")
})

test_that("positions count from 1, in any order", {
  withr::local_seed(1)
  for (round in 1:20) {
    picks <- lapply(c(lon = 36, lat = 18, time = 5), function(size) sample(size, sample(6, 1), replace = TRUE))
    expect_equal(values(do.call(cb_isel, c(list(sst), picks))), as.vector(by_ncdf4[picks$lon, picks$lat, picks$time]))
  }
  expect_equal(values(cb_isel(cb_isel(sst, time = -1), time = 2)), as.vector(by_ncdf4[, , 3]))
  expect_length(values(cb_isel(sst, time = integer())), 0)
  for (wrong in list(0, 6, 1.5, NA, "1", c(TRUE, FALSE))) {
    expect_error(cb_isel(sst, time = wrong), "from 1 to 5", class = "chunkbook_usage_error")
  }
})

test_that("a date stands for its whole day, in any time zone", {
  withr::local_timezone("Pacific/Auckland")
  expect_equal(values(cb_sel(sst, time = as.Date("1981-09-03"))), as.vector(by_ncdf4[, , 3]))
  expect_equal(days(cb_sel(sst, time = as.Date(c("1981-09-02", "1981-09-04")))), c("02", "03", "04"))
  expect_equal(days(cb_sel(sst, time = I(as.Date(c("1981-09-04", "1981-09-02"))))), c("04", "02"))
  expect_equal(days(cb_sel(sst, time = c("1981-09-04", NA))), c("04", "05"))
  expect_equal(days(cb_sel(sst, time = as.POSIXct("1981-09-03 00:00"))), "02")
  expect_length(days(cb_sel(sst, time = "1981-09")), 5)
  expect_equal(days(cb_sel(sst, time = "1981-09-02 23:00", method = "nearest")), "02")
  expect_error(cb_sel(sst, time = as.POSIXct("1981-09-03", "UTC")), "nearest")
  expect_error(cb_sel(sst, time = as.Date("1982-01-01"), method = "nearest"), "runs from 1981-09-01")
  expect_error(cb_sel(sst, time = "03/09/1981"), "is no date")
  expect_error(cb_sel(sst, time = 3), "cannot be compared with numbers")
})

test_that("longitudes are counted round the globe", {
  expect_equal(cb_read(cb_sel(sst, lon = c(-20, 15)), "lon"), c(345, 355, 5, 15))
  expect_equal(cb_read(cb_sel(sst, lon = c(340, 15)), "lon"), c(345, 355, 5, 15))
  expect_length(cb_read(cb_sel(sst, lon = c(-180, 180)), "lon"), 36)
  expect_equal(cb_read(cb_sel(sst, lon = -5), "lon"), 355)
  expect_equal(cb_read(cb_sel(sst, lon = -121, method = "nearest"), "lon"), 235)
  expect_error(cb_sel(cb_sel(sst, lon = c(0, 90)), lon = -120, method = "nearest"), "has no cell at -120")
  expect_equal(cb_read(cb_sel(sst, lat = c(15, -5)), "lat"), c(-5, 5, 15))
})

test_that("a model's calendar keeps its own dates", {
  time <- cb_read(model, "time")
  expect_equal(format(time), paste(c("2001-02-29", "2001-02-30", "2001-03-01"), "12:00:00"))
  expect_equal(days(cb_sel(model, time = as.Date("2001-03-01"))), "01")
  expect_equal(days(cb_sel(model, time = "2001-02")), c("29", "30"))
  expect_equal(time > as.Date("2001-02-28"), rep(TRUE, 3))
  expect_equal(as.Date(max(time)), as.Date("2001-03-01"))
  expect_error(as.Date(time), "has no 2001-02-29")
})

test_that("R's own calendar agrees with ours", {
  days <- seq(-800000, 200000, by = 173)
  dates <- as.POSIXlt(as.Date(days))
  ours <- date_from_days(days, "proleptic_gregorian")
  expect_equal(ours, list(year = dates$year + 1900, month = dates$mon + 1, day = dates$mday))
  for (calendar in names(mean_year_lengths)) {
    expect_equal(do.call(days_from_date, c(date_from_days(days, calendar), calendar = calendar)), days)
  }
})

test_that("a long table has a row for each valid cell", {
  skip_if_not_installed("dplyr")
  last <- as.Date("1981-09-04")
  table <- sst |>
    dplyr::filter(abs(lat) < 10 & lon < 30, time > "1981-09-02", time <= last) |>
    dplyr::select(sst, lat) |>
    tibble::as_tibble()
  expect_named(table, c("sst", "lon", "lat", "zlev", "time"))
  expect_equal(table$sst, as.vector(by_ncdf4[1, 9:10, 3:4]))
  expect_equal(table$lat, c(-5, 5, -5, 5))
  expect_equal(as.Date(table$time), rep(last - 1:0, each = 2))
  expect_equal(nrow(as.data.frame(sst, na.rm = FALSE)), prod(dim(sst)))
  expect_equal(days(dplyr::filter(sst, time %in% c(last, last - 2))), c("02", "04"))
  expect_equal(days(dplyr::filter(sst, between(time, last, last + 9))), c("04", "05"))
  one_day <- tibble::as_tibble(dplyr::filter(model, time == "2001-02-30"))
  expect_equal(unique(format(one_day$time)), "2001-02-30 12:00:00")
  expect_error(dplyr::filter(sst, sst > 20), "after as_tibble")
})

test_that("points get their nearest cells, or NA outside", {
  points <- data.frame(lon = c(-124, 3, 181, 3), lat = c(44, -81, 1, 120))
  found <- cb_extract(sst, points, "sst")
  expect_equal(found$ID, rep(1:4, each = 5))
  expect_equal(found$sst, c(by_ncdf4[24, 14, ], by_ncdf4[1, 1, ], by_ncdf4[19, 10, ], rep(NA, 5)))
  expect_equal(found$time, rep(cb_read(sst, "time"), 4))
  local_mocked_bindings(max_box_cells = 1)
  expect_equal(cb_extract(sst, points, "sst"), found)

  points$time <- as.Date("1981-09-05") - 0:3
  expect_equal(cb_extract(sst, points[1:3, ])$sst, by_ncdf4[cbind(c(24, 1, 19), c(14, 1, 10), 5:3)])
  expect_error(cb_extract(sst, data.frame(x = 1, y = 1)), "'lon', 'lat'")
  skip_if_not_installed("sf")
  projected <- sf::st_transform(sf::st_as_sf(points[1:3, 1:2], coords = 1:2, crs = 4326), 3857)
  expect_equal(cb_extract(sst, projected, "sst"), found[1:15, ])
})

test_that("sources and byte ranges follow the selection", {
  late <- cb_isel(sst, time = 4:5)
  expect_equal(basename(cb_sources(late)$location), basename(oisst_files()[4:5]))
  expect_equal(cb_sources(sst)$size, file.size(oisst_files()))
  refs <- cb_refs(late, "sst")
  expect_equal(refs$time, 1:2)
  bytes <- readBin(refs$location[2], "raw", 1e6)[refs$offset[2] + seq_len(refs$length[2])]
  expect_length(memDecompress(bytes, "gzip"), 2 * 36 * 18)
})

test_that("a missing or changed source stops only the reads that need it", {
  folder <- withr::local_tempdir()
  file.copy(c(oisst_files(), extdata("sst.recipe")), folder, copy.mode = FALSE)
  files <- file.path(folder, basename(oisst_files()))
  copy <- cb_open(file.path(folder, "sst.recipe"))
  expect_equal(values(copy), as.vector(by_ncdf4))
  file.remove(files[1])
  file.copy(files[3], files[2], overwrite = TRUE)
  expect_error(values(cb_isel(copy, time = 1)), "19810901.nc", class = "chunkbook_source_not_found")
  expect_error(values(cb_isel(copy, time = 2)), "19810902.nc", class = "chunkbook_source_changed")
  expect_equal(values(cb_isel(copy, time = 3:5)), as.vector(by_ncdf4[, , 3:5]))
})

test_that("a damaged recipe gives the right values or a refusal", {
  folder <- withr::local_tempdir()
  file.copy(oisst_files(), folder)
  path <- file.path(folder, "sst.recipe")
  original <- readBin(extdata("sst.recipe"), "raw", 1e6)
  withr::local_seed(1)
  for (at in c(sample(length(original), 30), length(original) - sample(500, 30))) {
    writeBin(if (at %% 5 == 0) original[seq_len(at)] else replace(original, at, !original[at]), path)
    read <- tryCatch(values(cb_open(path)), chunkbook_error = function(error) as.vector(by_ncdf4))
    expect_equal(read, as.vector(by_ncdf4))
  }
  expect_error(cb_open(oisst_files()[1]), "is not a recipe", class = "chunkbook_source_error")
})

test_that("the nearest cell does not lie across a gap", {
  gappy <- counting_dataset(list(lon = c(0, 10), lat = c(0, 1, 2, 50, 51, 52)))
  expect_equal(cb_extract(gappy, data.frame(lon = 0, lat = c(2.4, 25, 49.6)))$v, c(5, NA, 7))
  days <- counting_dataset(list(time = as.Date("2020-01-01") + c(0:2, 4:6)))
  expect_error(cb_sel(days, time = "2020-01-04 03:00", method = "nearest"), "within half a step")
  levels <- counting_dataset(list(level = c(1000, 925, 850, 700, 500)))
  expect_equal(cb_read(cb_sel(levels, level = 610, method = "nearest"), "level"), 700)
})

test_that("every condition of filter() sees all the cells", {
  skip_if_not_installed("dplyr")
  expect_equal(cb_read(dplyr::filter(sst, lat > 0 & lat < stats::median(lat) + 20), "lat"), c(5, 15))
  chosen <- dplyr::filter(sst, dplyr::between(time, as.Date("1981-09-02"), as.Date("1981-09-03")))
  expect_equal(format(cb_read(chosen, "time"), "%d"), c("02", "03"))
})

test_that("times that are joined to those of a model keep their dates", {
  time <- cb_read(model, "time")
  expect_equal(c(time[1], time[2]), time[1:2])
  expect_equal(format(c(time[2], as.Date("2021-10-25"), NA), "%Y-%m-%d"), c("2001-02-30", "2021-10-25", NA))
  table <- rbind(data.frame(time = time[2]), data.frame(time = cb_read(sst, "time")[1]))
  expect_equal(format(table$time), c("2001-02-30 12:00:00", "1981-09-01 12:00:00"))
  expect_error(c(time, as.Date("2001-01-31")), "no date of the 360_day")
  expect_error(cb_build(oisst_files()[1:3], coords = list(time = time)), "as.POSIXct")
})
