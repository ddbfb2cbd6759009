max_box_cells <- 2^24

#' Read the values at points
#'
#' Each point gets the cell that is nearest on each axis. Only the chunks around the points are read.
#'
#' @param x A dataset from [cb_open()].
#' @param points A data frame or a matrix with columns that are named after coordinates, such as `lon` and `lat`. With a
#'   column `time`, each point is read at its own time. Points of sf or terra are brought to the dataset's CRS.
#' @param variables The names of the variables to read. By default they are all that lie on the main grid.
#' @return A data frame with a row for each point and each step of the other dimensions. `ID` is the point's row in
#'   `points`. The variables follow, and then the coordinates of the cell. Outside the grid or in a gap, they are
#'   `NA`.
#' @examples
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' cb_extract(sst, data.frame(lon = c(-140, 2), lat = c(1, -21)), "sst")
#' @export
cb_extract <- function(x, points, variables = NULL) {
  check_dataset(x)
  if (!is.null(variables)) {
    x$chosen <- vapply(variables, variable_path, "", x = x, USE.NAMES = FALSE)
  }
  grid <- common_grid(x)
  cells <- cells_of_points(x, grid, points_as_table(x, grid, points))
  steps <- all_positions(x, setdiff(grid$dimensions, names(cells)))
  step_count <- prod(lengths(cells_of(x, names(steps))))

  batches <- point_batches(cells, step_count)
  tables <- lapply(batches, function(rows) {
    box <- x
    positions <- lapply(steps, rep, times = length(rows))
    for (dimension in names(cells)) {
      wanted <- cells[[dimension]][rows]
      distinct <- sort(unique(wanted))
      box <- take_cells(box, dimension, distinct)
      positions[[dimension]] <- rep(match(wanted, distinct), each = step_count)
    }
    c(list(ID = rep(rows, each = step_count)), long_columns(box, grid, positions))
  })
  in_order <- order(unlist(lapply(tables, function(table) table$ID)))
  join <- function(...) {
    column <- unlist(list(...))[in_order]
    attributes(column) <- attributes(..1) # the class of times
    column
  }
  list2DF(do.call(Map, c(list(join), unname(tables))))
}

points_as_table <- function(x, grid, points) {
  if (inherits(points, "SpatVector")) {
    need_package("sf")
    points <- sf::st_as_sf(points)
  }
  if (!inherits(points, c("sf", "sfc"))) {
    return(as.data.frame(points))
  }
  if (!all(sf::st_geometry_type(points) == "POINT")) {
    refuse_usage("points has lines or polygons", "For those, use terra::extract(terra::rast(x, name), points).")
  }
  place <- horizontal_grid(x, grid$variables[1])
  if (is.null(place) || (!is.na(sf::st_crs(points)) && place$crs == "")) {
    refuse_usage("the dataset has no known CRS to bring the points to", "Give them as a data frame of its coordinates.")
  }
  if (!is.na(sf::st_crs(points))) {
    points <- sf::st_transform(points, place$crs)
  }
  table <- as.data.frame(sf::st_coordinates(points)[, 1:2, drop = FALSE] / place$scale)
  names(table) <- leaf(place$dimensions)
  others <- if (inherits(points, "sf")) sf::st_drop_geometry(points)
  table[setdiff(names(others), names(table))] <- others[setdiff(names(others), names(table))]
  table
}

# For each dimension that the points have a column for, the position of each point.
cells_of_points <- function(x, grid, points) {
  labelled <- Filter(function(dimension) has_coordinate(x$recipe, dimension), grid$dimensions)
  named <- labelled[leaf(labelled) %in% names(points)]
  # A column that names any other coordinate must not be passed over either.
  places <- function(path) nzchar(axis_role(x$recipe, path)) || leaf(path) %in% names(points)
  placing <- Filter(places, union(labelled, grid$coordinates))
  needed <- unique(unlist(lapply(placing, value_dimensions, recipe = x$recipe)))
  if (length(named) == 0 || !all(needed %in% named) || nrow(points) == 0) {
    wanted <- if (length(needed) > 0) needed else grid$dimensions
    remedy <- sprintf("Name the columns %s.", quoted(leaf(wanted)))
    if (!all(wanted %in% labelled)) {
      remedy <- "Some of its dimensions have no labels, so select by position with cb_isel()."
    }
    refuse_usage("points lacks its rows, or a column for each dimension that places them", remedy)
  }
  sapply(named, function(dimension) {
    # The whole axis says where a cell ends. A point in a cell that has been selected away lies outside.
    whole <- x
    whole$selection[[dimension]] <- NULL
    cell <- nearest_cells(labelled_axis(whole, dimension), points[[leaf(dimension)]])
    match(cell - 1, cells_of(x, dimension)[[1]])
  }, simplify = FALSE)
}

# A read takes every combination of its points' cells, so many points are cut into groups of neighbours.
point_batches <- function(cells, step_count, rows = do.call(order, unname(rev(cells)))) {
  box_cells <- prod(vapply(cells, function(at) length(unique(at[rows])), 0)) * step_count
  if (box_cells <= max_box_cells || length(rows) == 1) {
    return(list(rows))
  }
  half <- seq_len(length(rows) %/% 2)
  c(point_batches(cells, step_count, rows[half]), point_batches(cells, step_count, rows[-half]))
}
