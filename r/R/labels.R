# Finding the cells of an axis by their labels. Positions count from 1, among the cells that are still selected.

# A step that is so much wider than both of its neighbours is a gap. One missing day makes a ratio of 2.
gap_ratio <- 1.75

# Returns the `name`, `dimension`, `labels` and `units` of a variable of one dimension, and whether it `is_longitude`.
labelled_axis <- function(x, name) {
  path <- find_nearby(x$recipe, child(x$group, "."), name)
  if (is.null(path)) {
    dimension_path(x, name)
    refuse_usage(sprintf("'%s' has no labels", name), "Select its cells with cb_isel().")
  }
  dimension <- value_dimensions(x$recipe, path)
  if (length(dimension) != 1) {
    remedy <- "Select by a variable of one dimension, or by position with cb_isel()."
    refuse_usage(sprintf("'%s' has %d dimensions", name, length(dimension)), remedy)
  }
  list(
    name = name, dimension = dimension, labels = read_variable(x, path),
    units = text_attribute(attributes_of(x$recipe, path), "units"),
    is_longitude = axis_role(x$recipe, path) == "longitude",
    # The user's 10.1 is not quite the 10.1 of a float of four bytes.
    precision = if (identical(x$recipe$spec$variables[[path]]$type, "<f4")) 2^-23 else 2^-46
  )
}

find_labels <- function(axis, given, method) {
  is_range <- length(given) == 2 && !inherits(given, "AsIs") && !is.character(axis$labels)
  oldClass(given) <- setdiff(oldClass(given), "AsIs")
  if (is_range) {
    found <- list(cells_in_range(axis, given))
  } else if (method == "nearest") {
    found <- as.list(nearest_cells(axis, given))
  } else {
    found <- equal_cells(axis, given)
  }
  lacking <- which(lengths(found) == 0 | is.na(found))
  if (length(lacking) > 0) {
    wanted <- if (is_range) paste("from", span_of(given)) else paste("at", format(given[lacking[1]]))
    remedy <- sprintf("It runs from %s.", span_of(axis$labels))
    if (!is_range && !is.character(axis$labels)) {
      hints <- c(exact = 'To take the closest, add method = "nearest".', nearest = "None is within half a step.")
      remedy <- paste(remedy, hints[[method]])
    }
    refuse_usage(sprintf("'%s' has no cell %s", axis$name, wanted), remedy)
  }
  unlist(found)
}

# Returns the `start` and `end` of what each given label stands for, as numbers of the axis.
spans_on <- function(axis, given) {
  if (is_time(axis$labels)) {
    return(as_periods(given, calendar_of(axis$labels)))
  }
  if (inherits(given, "difftime")) {
    given <- as.numeric(given, units = "secs") / tick_of(axis$units)
  }
  if (!(is.numeric(given) || all(is.na(given))) || !is.numeric(axis$labels)) {
    remedy <- sprintf("It runs from %s.", span_of(axis$labels))
    refuse_usage(sprintf("these labels are not of the kind that '%s' has", axis$name), remedy)
  }
  given <- as.numeric(given)
  # The last term makes the end of a span around 0 lie beyond it.
  tolerance <- ifelse(is.finite(given), (abs(given) + if (axis$is_longitude) 360 else 0) * axis$precision, 0) + 1e-300
  list(start = given - tolerance, end = given + tolerance)
}

# How far each label lies beyond `start`. For longitudes that is eastwards.
distance_from <- function(axis, start) {
  distance <- as.numeric(axis$labels) - start
  if (axis$is_longitude) distance %% 360 else distance
}

cells_in_range <- function(axis, given) {
  spans <- spans_on(axis, given)
  labels <- as.numeric(axis$labels)
  is_closed <- all(is.finite(spans$start))
  if (axis$is_longitude && is_closed) {
    width <- spans$end[2] - spans$start[1]
    distance <- distance_from(axis, spans$start[1])
    inside <- which(distance < if (width < 0) width %% 360 else width)
    return(inside[order(distance[inside])])
  }
  ends <- if (is_closed) order(spans$start) else 1:2
  lowest <- max(spans$start[ends[1]], -Inf, na.rm = TRUE)
  highest <- min(spans$end[ends[2]], Inf, na.rm = TRUE)
  which(labels >= lowest & labels < highest)
}

# A list of the cells for each given label.
equal_cells <- function(axis, given) {
  if (is.character(axis$labels)) {
    return(lapply(as.character(given), function(label) which(axis$labels == label)))
  }
  spans <- spans_on(axis, given)
  Map(function(start, end) {
    distance <- distance_from(axis, start)
    which(distance >= 0 & distance < end - start)
  }, spans$start, spans$end)
}

# One cell for each given label, or NA if it lies beyond the axis or in a gap.
nearest_cells <- function(axis, given) {
  if (is.character(axis$labels)) {
    return(match(as.character(given), axis$labels))
  }
  spans <- spans_on(axis, given)
  reach <- half_widths(axis)
  nearest <- function(start, end) {
    beyond <- distance_from(axis, start)
    distance <- pmax(beyond - (end - start), -beyond, 0)
    if (axis$is_longitude) {
      distance <- pmin(distance, 360 - beyond)
    }
    cell <- which.min(distance)
    if (length(cell) == 1 && distance[cell] <= reach[cell]) cell else NA_integer_
  }
  as.integer(unlist(Map(nearest, spans$start, spans$end)))
}

# How far each cell reaches from its label: half the wider step beside it, where a gap counts as no step.
half_widths <- function(axis) {
  labels <- as.numeric(axis$labels)
  if (axis$is_longitude && !anyNA(labels)) {
    labels <- in_one_piece(labels)
  }
  sorted <- sort(unique(labels))
  steps <- diff(sorted)
  if (length(steps) > 1) {
    neighbours <- pmax(c(0, utils::head(steps, -1)), c(steps[-1], 0))
    steps <- ifelse(steps > gap_ratio * neighbours, neighbours, steps)
  }
  widths <- pmax(c(0, steps), c(steps, 0))
  widths[match(labels, sorted)] / 2 * 1.01 # labels of four bytes are a little uneven
}
