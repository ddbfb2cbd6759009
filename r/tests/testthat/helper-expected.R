# Comparing with values that are spelled as in the repository's conformance/README.md.

extdata <- function(name) {
  system.file("extdata", name, package = "chunkbook", mustWork = TRUE)
}

oisst_files <- function() {
  list.files(extdata("."), "^oisst", full.names = TRUE)
}

# `cells` has the positions to select on some dimensions.
read_path <- function(recipe, path, cells = list(), ...) {
  x <- cb_open(recipe, group = dirname(path), ...)
  cb_read(do.call(cb_isel, c(list(x), lapply(cells, unlist))), basename(path))
}

expect_variable <- function(ours, wanted, label) {
  shape <- dim(ours) %||% if (length(wanted$shape) > 0) length(ours)
  testthat::expect_equal(as.numeric(shape), rev(as.numeric(wanted$shape)), label = label)
  if (length(shape) > 1) {
    testthat::expect_equal(names(shape), rev(unlist(wanted$dimensions)), label = label)
  }
  values <- unlist(lapply(wanted$times %||% wanted$values, function(value) value %||% NA))
  if (!is.null(wanted$times)) {
    rounded <- if (inherits(ours, "POSIXct")) round(ours) else ours
    ours <- format(rounded, "%Y-%m-%d %H:%M:%S")
    values <- sub("^0+", "", values) # R pads a year on some systems only
    ours <- sub("^0+", "", ours)
  }
  ours <- as.vector(ours)
  tolerance <- function() 1e-6 * (abs(values) + (wanted$scale %||% 0))
  is_right <- if (is.numeric(values)) abs(ours - values) <= tolerance() else ours == values
  is_right <- is_right %in% TRUE | (is.na(ours) & is.na(values))
  first <- which(!is_right)[1]
  testthat::expect(is.na(first), sprintf("%s has %s in cell %d, and not %s", label, ours[first], first, values[first]))
}

expect_case <- function(folder, recipe = file.path(folder, "case.recipe"), ...) {
  expected <- jsonlite::read_json(file.path(folder, "expected.json"))
  if (!is.null(expected$refused)) {
    refused <- expected$refused
    testthat::expect_error(read_path(recipe, refused$variable, ...), refused$naming, class = "chunkbook_error")
  }
  for (path in names(expected$variables)) {
    wanted <- expected$variables[[path]]
    expect_variable(read_path(recipe, path, wanted$cells, ...), wanted, paste(basename(folder), path))
  }
}

`%||%` <- rlang::`%||%`

# A dataset whose variable `v` counts the cells of these coordinates.
counting_dataset <- function(coords, attrs = list()) {
  file <- tempfile()
  writeBin(seq_len(prod(lengths(coords))), file, size = 4, endian = "little")
  refs <- data.frame(location = file, offset = 0, length = file.size(file))
  variables <- list(v = list(dims = names(coords), chunks = lengths(coords), type = "<i4"))
  cb_from_refs(refs, tempfile(fileext = ".recipe"), coords, variables, attrs)
}
