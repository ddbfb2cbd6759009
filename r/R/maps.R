# A variable as a stack of maps, north up, for stars and terra.

# Returns the dataset with x ascending and y descending, and its `place`, as from `horizontal_grid()`. That gains the
# `centres` of the cells on both axes, and their `steps`, which are NA where the spacing is uneven.
north_up <- function(x, path) {
  place <- horizontal_grid(x, path)
  if (is.null(place)) {
    transform <- words_of(grid_mapping_of(x$recipe, path)[["GeoTransform"]])
    if (any(suppressWarnings(as.numeric(transform[c(3, 5)])) != 0, na.rm = TRUE)) {
      refuse_unsupported(sprintf("'%s' is a rotated image", leaf(path)), 'Export it with cb_export(bands = "NAME").')
    }
    return(list(dataset = x))
  }
  for (axis in 1:2) {
    dimension <- place$dimensions[axis]
    centres <- read_variable(x, place$coordinates[axis]) * place$scale
    if (length(centres) == 0 || anyNA(centres) || anyDuplicated(centres)) {
      refuse_usage(sprintf("'%s' is empty, or has missing or repeated values, so it makes no map", leaf(dimension)))
    }
    if (axis == 1 && place$is_geographic) {
      centres <- in_one_piece(centres)
    }
    positions <- order(centres, decreasing = axis == 2)
    x <- take_cells(x, dimension, positions)
    place$centres[[axis]] <- centres[positions]
    is_lone <- length(centres) == 1
    place$steps[axis] <- if (is_lone) lone_step(x, dimension, place, axis) else even_step(centres[positions])
  }
  list(dataset = x, place = place)
}

# Longitudes such as 350, 355, 0 and 5 become -10, -5, 0 and 5, and 175 beside -175 becomes 175 beside 185.
in_one_piece <- function(degrees) {
  sorted <- sort(degrees)
  gaps <- diff(sorted)
  is_even <- length(gaps) > 1 && max(gaps) < 1.5 * min(gaps)
  if (length(gaps) == 0 || is_even || max(gaps) <= 1.01 * (sorted[1] + 360 - max(sorted))) {
    return(degrees)
  }
  west_edge <- sorted[which.max(gaps) + 1]
  joined <- ifelse(degrees < west_edge, degrees + 360, degrees)
  if (west_edge > 180) joined - 360 else joined
}

even_step <- function(centres) {
  step <- (centres[length(centres)] - centres[1]) / (length(centres) - 1)
  is_even <- all(abs(centres - centres[1] - step * (seq_along(centres) - 1)) <= abs(step) / 100)
  if (isTRUE(is_even)) step else NA_real_
}

# A single cell is as wide as the cells of the whole axis are.
lone_step <- function(x, dimension, place, axis) {
  x$selection[[dimension]] <- NULL
  path <- place$coordinates[axis]
  step <- number_attribute(attributes_of(x$recipe, path), "resolution") %||% even_step(read_variable(x, path))
  abs(step) * place$scale * c(1, -1)[axis]
}

# The selected values as an array whose `first` dimensions are these. Returns it, and the paths of all its dimensions.
read_with_first <- function(x, path, first) {
  dimensions <- rev(value_dimensions(x$recipe, path))
  values <- read_variable(x, path)
  if (length(dimensions) == 0 || anyDuplicated(dimensions)) {
    refuse_usage(sprintf("'%s' has no dimension, or has one twice", leaf(path)), "Read it with cb_read().")
  }
  dim(values) <- lengths(cells_of(x, dimensions))
  axes <- match(union(first, dimensions), dimensions)
  if (is.unsorted(axes)) {
    values[] <- aperm(unclass(values), axes)
    dim(values) <- dim(values)[axes]
  }
  list(values = values, dimensions = dimensions[axes])
}

# Times of another calendar as R's dates of the same names, or else as text.
plain_labels <- function(labels) {
  if (!inherits(labels, "cb_time")) {
    return(labels)
  }
  same <- namesakes(labels)
  if (anyNA(same[!is.na(labels)])) format(labels) else same
}

warn_of_unknown_crs <- function(path) {
  warn(sprintf("the CRS of '%s' is not known, so it has none", leaf(path)))
}
