# Several variables as columns of one table, with a row for each cell of a grid.

# Returns the `dimensions` of the variable that has the most, in R's order, with the data `variables` and the further
# `coordinates` that lie on them.
common_grid <- function(x) {
  paths <- data_paths(x)
  if (length(paths) == 0) {
    refuse_usage("this group has no data variable", "See cb_groups().")
  }
  dimensions_by_path <- sapply(paths, value_dimensions, recipe = x$recipe, simplify = FALSE)
  dimensions <- rev(dimensions_by_path[[which.max(lengths(dimensions_by_path))]])
  fits <- function(path) {
    own <- value_dimensions(x$recipe, path)
    all(own %in% dimensions) && !anyDuplicated(own)
  }
  variables <- Filter(fits, paths)
  if (length(variables) < length(x$chosen) || anyDuplicated(dimensions)) {
    refuse_usage(paste(quoted(leaf(paths)), "do not lie on one grid"), "Select fewer variables, or use cb_read().")
  }
  named <- unlist(lapply(variables, referred, recipe = x$recipe, attribute = "coordinates"))
  mappings <- unlist(lapply(variables, referred, recipe = x$recipe, attribute = "grid_mapping"))
  named <- setdiff(named, c(dimensions, variables, mappings))
  list(dimensions = dimensions, variables = variables, coordinates = Filter(fits, as.character(named)))
}

# For each cell of the grid, its position on each dimension, counted from 1.
all_positions <- function(x, dimensions) {
  shape <- lengths(cells_of(x, dimensions))
  along <- function(size, run) rep(seq_len(size), each = run, length.out = prod(shape))
  positions <- Map(along, shape, strides_of(shape))
  stats::setNames(positions, dimensions)
}

# A named list of columns, with a row for each of the `positions`.
long_columns <- function(x, grid, positions = all_positions(x, grid$dimensions)) {
  row_count <- if (length(positions) > 0) length(positions[[1]]) else 1
  column_of <- function(path) {
    own <- rev(value_dimensions(x$recipe, path))
    offsets <- Map(function(at, stride) (at - 1) * stride, positions[own], strides_of(lengths(cells_of(x, own))))
    read_variable(x, path)[Reduce(`+`, offsets, rep(1, row_count))]
  }
  columns <- c(
    lapply(grid$variables, column_of),
    lapply(grid$dimensions, function(dimension) labels_of(x, dimension)[positions[[dimension]]]),
    lapply(grid$coordinates, column_of)
  )
  stats::setNames(columns, leaf(c(grid$variables, grid$dimensions, grid$coordinates)))
}
