#' A variable as a stars object or a terra raster
#'
#' `stars::st_as_stars(x, name)` and `terra::rast(x, name)` read the selection into memory, north up, with its CRS,
#' units and dates. Select what you need with [cb_sel()] first.
#'
#' stars takes any grid, also an uneven or a curvilinear one. terra needs evenly spaced x and y. It gets a layer for
#' each step of the other dimensions, whose name says where it lies.
#'
#' Times of a model's calendar become R's dates of the same names. If R lacks one of them, such as 30 February, stars
#' gets the dates as text, and terra has them only in the layers' names.
#'
#' The CRS is the variable's WKT, or is made from CF's parameters for the common projections. Longitudes and latitudes
#' without either are taken to be on WGS 84.
#'
#' @param .x A dataset from [cb_open()].
#' @param name The name of a variable. It may be left out if there is only one data variable.
#' @param ... Not used.
#' @return A `stars` object, or a `SpatRaster`.
#' @examplesIf requireNamespace("stars") && requireNamespace("terra")
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' stars::st_as_stars(sst, "sst")
#' terra::rast(cb_sel(sst, time = as.Date("1981-09-03")), "sst")
#' @name cb_spatial
#' @exportS3Method stars::st_as_stars
st_as_stars.cb_dataset <- function(.x, name = NULL, ...) { # nolint: object_name_linter.
  path <- variable_path(.x, name)
  turned <- north_up(.x, path)
  x <- turned$dataset
  place <- turned$place
  curved <- if (!isTRUE(nzchar(place$crs))) curvilinear_paths(x$recipe, path)
  horizontal <- place$dimensions %||% rev(dimensions_of(x$recipe, curved[1] %||% ""))
  cube <- read_with_first(x, path, horizontal)

  labels <- lapply(cube$dimensions, function(dimension) plain_labels(labels_of(x, dimension)))
  names(labels) <- names(dim(cube$values)) <- leaf(cube$dimensions)
  raster <- if (length(horizontal) == 2) leaf(horizontal) else c(NA_character_, NA_character_)
  # As points, the labels stay just as they are.
  dimensions <- do.call(stars::st_dimensions, c(labels, list(.raster = raster, point = TRUE)))
  for (axis in seq_along(place$dimensions)) {
    dimensions[[axis]] <- stars_axis(place$centres[[axis]], place$steps[axis])
  }
  values <- with_units(cube$values, text_attribute(attributes_of(x$recipe, path), "units"))
  result <- stars::st_as_stars(stats::setNames(list(values), leaf(path)), dimensions = dimensions)

  if (!is.null(curved)) {
    degrees <- lapply(curved, function(each) read_with_first(x, each, horizontal)$values)
    return(stars::st_as_stars(result, curvilinear = stats::setNames(degrees, raster), crs = sf::st_crs(4326)))
  }
  if (identical(place$crs, "")) {
    warn_of_unknown_crs(path)
  } else if (!is.null(place)) {
    sf::st_crs(result) <- place$crs
  }
  result
}

stars_axis <- function(centres, step) {
  if (is.na(step)) { # as cells, stars would give the middles of their edges in place of these centres
    return(stars::st_dimensions(x = centres, point = TRUE)$x)
  }
  axis <- stars::st_dimensions(x = 0:1)$x
  axis[c("to", "offset", "delta", "point")] <- list(length(centres), centres[1] - step / 2, step, FALSE)
  axis
}

# The longitude and the latitude of two dimensions that a variable names, or NULL.
curvilinear_paths <- function(recipe, path) {
  named <- Filter(function(each) length(dimensions_of(recipe, each)) == 2, referred(recipe, path, "coordinates"))
  found <- named[match(c("longitude", "latitude"), vapply(named, axis_role, "", recipe = recipe))]
  if (!anyNA(found)) found
}

# Values whose units UDUNITS does not know stay plain numbers.
with_units <- function(values, units) {
  if (!nzchar(units) || !is.numeric(values) || is_time(values)) {
    return(values)
  }
  units <- sub("^deg(rees?)? +([CFK])", "degree_\\2", units) # with a space, it would be an angle times a coulomb
  tryCatch(units::set_units(values, units, mode = "standard"), error = function(error) values)
}
