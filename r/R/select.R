#' Select by label or by position
#'
#' A selection reads nothing but coordinates, and keeps every dimension.
#'
#' For `cb_sel()`, each argument is named after a coordinate, and is one of these:
#'
#' * **Two values** are a range that includes both ends, as in `lat = c(-10, 10)`. `NA` leaves an end open. A range of
#'   longitudes runs eastwards, however the files count them, so `lon = c(-10, 10)` also takes 350 to 360.
#' * **One value, or more than two,** are labels, each of which must be there. Write `I(c(500, 850))` for just two.
#'   Text for a coordinate of text is always labels.
#'
#' A time may be a `POSIXct`, a `Date`, or text such as `"2020"`, `"2020-01"` or `"2020-01-30 06:00"`. Dates and text
#' are in UTC, and stand for the whole period that they name. So a `Date` matches a step at noon.
#'
#' @param .x A dataset from [cb_open()].
#' @param ... The selections, by name. For `cb_isel()` they are positions as for `[`, counted from 1.
#' @param method `"nearest"` takes the closest cell for each label. A label that lies more than half a step beyond
#'   the axis, or into a gap in it, is still refused.
#' @return A `cb_dataset`.
#' @examples
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' cb_sel(sst, time = as.Date("1981-09-02"), lat = c(-30, 30))
#' cb_sel(sst, lon = -120, lat = 1, method = "nearest")
#' cb_isel(sst, time = 1:3)
#' @export
cb_sel <- function(.x, ..., method = c("exact", "nearest")) {
  x <- check_dataset(.x) # `x` as an argument would take the selection of a coordinate of that name
  selectors <- named_selectors(list(...))
  method <- match.arg(method)
  for (name in names(selectors)) {
    axis <- labelled_axis(x, name)
    x <- take_cells(x, axis$dimension, find_labels(axis, selectors[[name]], method))
  }
  x
}

#' @rdname cb_sel
#' @export
cb_isel <- function(.x, ...) {
  x <- check_dataset(.x)
  selectors <- named_selectors(list(...))
  for (name in names(selectors)) {
    dimension <- dimension_path(x, name)
    size <- length(cells_of(x, dimension)[[1]])
    x <- take_cells(x, dimension, checked_positions(selectors[[name]], size, name))
  }
  x
}

named_selectors <- function(selectors) {
  if (any(rlang::names2(selectors) == "")) {
    refuse_usage("each selection needs the name of its coordinate", "Write it as in lat = c(-10, 10).")
  }
  selectors
}

take_cells <- function(x, dimension, positions) {
  x$selection[[dimension]] <- cells_of(x, dimension)[[1]][positions]
  x
}

dimension_path <- function(x, name) {
  dimensions <- all_dimensions(x)
  if (!name %in% leaf(dimensions)) {
    refuse_usage(sprintf("there is no dimension '%s'", name), paste0("There are ", quoted(leaf(dimensions)), "."))
  }
  dimensions[leaf(dimensions) == name][1]
}

checked_positions <- function(given, size, name) {
  is_mask <- is.logical(given) && length(given) == size
  is_whole <- is.numeric(given) && all(given == round(given) & abs(given) <= size) && (all(given > 0) || all(given < 0))
  if (anyNA(given) || !(is_mask || is_whole)) {
    refuse_usage(sprintf("cannot select these positions of '%s'", name), sprintf("They run from 1 to %d.", size))
  }
  seq_len(size)[given]
}
