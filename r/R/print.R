#' @export
print.cb_dataset <- function(x, ...) {
  recipe <- x$recipe
  count <- format(recipe$spec$sources, big.mark = ",", scientific = FALSE)
  lines <- sprintf("%s: %s %s", shown_location(recipe$location), count, if (count == "1") "file" else "files")
  dimensions <- rev(all_dimensions(x))
  variables <- data_paths(x)
  spans <- vapply(dimensions, span_of_dimension, "", x = x)
  shapes <- vapply(variables, function(path) toString(leaf(rev(value_dimensions(recipe, path)))), "")
  titles <- vapply(variables, title_of_variable, "", recipe = recipe)
  groups <- setdiff(cb_groups(x), "/")
  lines <- c(
    lines,
    if (x$group != "/") paste("Group", x$group),
    print_section("Dimensions", leaf(dimensions), format(dim(x), big.mark = ","), spans),
    print_section("Variables", leaf(variables), sprintf("[%s]", shapes), titles),
    print_section("Groups", groups)
  )
  cat(encodeString(lines), sep = "\n")
  invisible(x)
}

print_section <- function(heading, ...) {
  if (length(..1) > 0) {
    c(heading, trimws(do.call(paste, c("", lapply(list(...), format), sep = "  ")), "right"))
  }
}

# Printing reads no source, so it shows only the labels that the recipe holds itself.
span_of_dimension <- function(x, dimension) {
  if (!has_coordinate(x$recipe, dimension) || is.null(x$recipe$spec$variables[[dimension]][["values"]])) {
    return("")
  }
  labels <- tryCatch(labels_of(x, dimension), chunkbook_unsupported = function(error) NULL)
  units <- if (is.numeric(labels) && !is_time(labels)) text_attribute(attributes_of(x$recipe, dimension), "units")
  paste(c(span_of(labels), units, attr(labels, "calendar")), collapse = " ")
}

span_of <- function(labels) {
  if (length(labels) == 0) {
    return("")
  }
  paste(trimws(format(labels[unique(c(1, length(labels)))])), collapse = " to ")
}

title_of_variable <- function(recipe, path) {
  attributes <- attributes_of(recipe, path)
  units <- text_attribute(attributes, "units")
  paste(c(text_attribute(attributes, "long_name"), if (nzchar(units)) sprintf("(%s)", units)), collapse = " ")
}
