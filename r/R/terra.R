# terra::rast() is an S4 generic of a package that may never be loaded, so its method is registered when that happens.

s4_tables <- new.env()

register_rast <- function() {
  methods::setOldClass("cb_dataset", where = s4_tables)
  methods::setMethod(terra::rast, "cb_dataset", function(x, name = NULL, ...) as_raster(x, name), where = s4_tables)
}

as_raster <- function(x, name) {
  path <- variable_path(x, name)
  turned <- north_up(x, path)
  x <- turned$dataset
  place <- turned$place
  if (is.null(place) || anyNA(place$steps)) {
    cause <- sprintf("'%s' has no evenly spaced x and y, which terra needs", leaf(path))
    refuse_usage(cause, "Use stars::st_as_stars().")
  }
  cube <- read_with_first(x, path, place$dimensions)
  if (is.character(cube$values) || is_time(cube$values) || length(cube$values) == 0) {
    refuse_usage(sprintf("'%s' is empty, or holds no numbers", leaf(path)), "Read it with cb_read().")
  }
  edges <- Map(function(centres, step) range(centres) + abs(step) / 2 * c(-1, 1), place$centres, place$steps)
  shape <- dim(cube$values)
  raster <- terra::rast(
    nrows = shape[2], ncols = shape[1], nlyrs = prod(shape[-(1:2)]), extent = terra::ext(unlist(edges)), crs = place$crs
  )
  if (place$crs == "") {
    warn_of_unknown_crs(path)
  }
  terra::values(raster) <- as.numeric(cube$values)
  attributes <- attributes_of(x$recipe, path)
  terra::varnames(raster) <- leaf(path)
  terra::longnames(raster) <- text_attribute(attributes, "long_name")
  terra::units(raster) <- text_attribute(attributes, "units")
  with_layer_labels(raster, x, path, cube$dimensions[-(1:2)])
}

with_layer_labels <- function(raster, x, path, dimensions) {
  # A forecast's maps hold at its valid time, and a single map may have its time as a scalar.
  labels_layers <- function(each) all(dimensions_of(x$recipe, each) %in% dimensions)
  named <- Filter(labels_layers, referred(x$recipe, path, "coordinates"))
  layers <- long_columns(x, list(dimensions = dimensions, coordinates = setdiff(named, dimensions)))
  parts <- lapply(leaf(dimensions), function(name) paste0(name, "=", trimws(format(layers[[name]], digits = 15))))
  names(raster) <- do.call(paste, c(leaf(path), parts))

  times <- Filter(is_time, layers)
  if (length(times) > 0) {
    dates <- plain_labels(times[["valid_time"]] %||% times[[1]])
    if (is.character(dates) || anyNA(dates)) {
      warn("the layers have no dates, since R has no date for some of their times")
    } else {
      terra::time(raster) <- dates
    }
  }
  raster
}
