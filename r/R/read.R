#' Read a variable
#'
#' Only the chunks that hold the selection are fetched. Scales and offsets are applied, missing values become `NA`, and
#' times become `POSIXct` in UTC, or a [cb_time]. If a source file is missing or has changed, the error names it.
#'
#' @param x A dataset from [cb_open()], perhaps after [cb_sel()].
#' @param name The name of a data variable or a coordinate. It may be left out if there is only one data variable.
#' @param drop Whether to leave out the dimensions of length 1, as `ncdf4::ncvar_get()` does.
#' @return An array with its dimensions in the order of ncdf4, such as longitude, latitude and time.
#'   `names(dim())` has their names. A variable of one dimension is a plain vector.
#' @examples
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' dim(cb_read(sst, "sst"))
#' cb_read(cb_sel(sst, lon = 185, lat = 5), "sst", drop = TRUE)
#' cb_read(sst, "time")
#' @export
cb_read <- function(x, name = NULL, drop = FALSE) {
  check_dataset(x)
  path <- variable_path(x, name)
  dimensions <- rev(value_dimensions(x$recipe, path))
  shape <- stats::setNames(lengths(cells_of(x, dimensions)), leaf(dimensions))
  values <- read_variable(x, path)
  if (drop) {
    shape <- shape[shape != 1]
  }
  if (length(shape) > 1) {
    dim(values) <- shape
  }
  values
}

# The selected cells as a vector, the last dimension fastest.
read_variable <- function(x, path) {
  variable <- describe_variable(x$recipe, path)
  selection <- cells_of(x, variable$dimensions)
  values <- read_cells(x$recipe, variable, selection)
  if (variable$is_char) {
    is_spelled_out <- length(value_dimensions(x$recipe, path)) < length(selection)
    values <- chars_to_text(values, if (is_spelled_out) length(selection[[length(selection)]]) else 1)
  }
  values
}

# The selected labels of a dimension. One that has no coordinate is labelled by its cells, from 1.
labels_of <- function(x, dimension) {
  if (has_coordinate(x$recipe, dimension)) read_variable(x, dimension) else cells_of(x, dimension)[[1]] + 1
}

# The dimensions of a variable's values. In netCDF's text, a last dimension that only text has spells out each string.
value_dimensions <- function(recipe, path) {
  dimensions <- dimensions_of(recipe, path)
  is_char <- function(variable) identical(variable$type, "|S1")
  if (length(dimensions) == 0 || !is_char(recipe$spec$variables[[path]])) {
    return(dimensions)
  }
  last <- dimensions[length(dimensions)]
  users <- Filter(function(variable) last %in% unlist(variable$dimensions), recipe$spec$variables)
  if (all(vapply(users, is_char, TRUE))) utils::head(dimensions, -1) else dimensions
}
