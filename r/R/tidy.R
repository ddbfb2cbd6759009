#' A dataset as a long table
#'
#' `dplyr::filter()` and `dplyr::select()` narrow a dataset without reading its data. `tibble::as_tibble()` and
#' `as.data.frame()` then read it.
#'
#' Each condition of `filter()` may use the coordinates of one dimension. Times compare as in [cb_sel()], so
#' `time == as.Date("1981-09-02")` holds at noon of that day. To filter by the data's values, make the table first.
#'
#' @param x,.data A dataset from [cb_open()].
#' @param ... For `filter()`, conditions. For `select()`, data variables, in the ways that dplyr allows.
#' @param na.rm Whether to leave out the rows in which every variable is missing.
#' @param row.names,optional,.preserve Not used.
#' @return A table with a row for each cell. Its columns are the variables, and then the coordinates. Unless you have
#'   selected some, it has the variables that lie on the grid of the one with the most dimensions.
#' @examplesIf requireNamespace("dplyr")
#' cb_open(system.file("extdata", "sst.recipe", package = "chunkbook")) |>
#'   dplyr::filter(abs(lat) < 10, time >= as.Date("1981-09-04")) |>
#'   dplyr::select(sst) |>
#'   tibble::as_tibble()
#' @name cb_tidy
#' @export
as.data.frame.cb_dataset <- function(x, row.names = NULL, optional = FALSE, ..., na.rm = TRUE) { # nolint
  grid <- common_grid(x)
  columns <- long_columns(x, grid)
  if (na.rm) {
    has_value <- Reduce(`|`, lapply(columns[seq_along(grid$variables)], Negate(is.na)))
    columns <- lapply(columns, function(column) column[has_value])
  }
  list2DF(columns)
}

#' @rdname cb_tidy
#' @exportS3Method tibble::as_tibble
as_tibble.cb_dataset <- function(x, ..., na.rm = TRUE) { # nolint: object_name_linter.
  tibble::as_tibble(as.data.frame(x, na.rm = na.rm))
}

#' @rdname cb_tidy
#' @exportS3Method dplyr::select
select.cb_dataset <- function(.data, ...) { # nolint: object_name_linter.
  paths <- union(data_paths(.data), intersect(group_paths(.data), describing_paths(.data$recipe)))
  picked <- tidyselect::eval_select(rlang::expr(c(...)), stats::setNames(paths, leaf(paths)), allow_rename = FALSE)
  # Coordinates come along in any case.
  chosen <- intersect(paths[picked], data_paths(.data))
  if (length(chosen) == 0) {
    refuse_usage("select() leaves no data variable", paste0("There are ", quoted(names(.data)), "."))
  }
  .data$chosen <- chosen
  .data
}

#' @rdname cb_tidy
#' @exportS3Method dplyr::filter
filter.cb_dataset <- function(.data, ..., .preserve = FALSE) { # nolint: object_name_linter.
  # As in dplyr, every condition sees all the cells, which matters to one such as `lat < median(lat)`.
  verdicts <- lapply(unlist(lapply(rlang::enquos(...), conjuncts)), judge_cells, x = .data)
  dimensions <- vapply(verdicts, function(verdict) verdict$dimension, "")
  for (dimension in unique(dimensions)) {
    is_kept <- Reduce(`&`, lapply(verdicts[dimensions == dimension], function(verdict) verdict$is_kept))
    .data <- take_cells(.data, dimension, which(is_kept))
  }
  .data
}

# `lat > 0 & lon < 90` is two conditions, on a dimension each.
conjuncts <- function(condition) {
  if (!rlang::quo_is_call(condition, c("&", "("))) {
    return(list(condition))
  }
  parts <- lapply(as.list(rlang::quo_get_expr(condition))[-1], rlang::as_quosure, env = rlang::quo_get_env(condition))
  unlist(lapply(parts, conjuncts))
}

# Returns the `dimension` that a condition is about, and whether each of its cells `is_kept`.
judge_cells <- function(x, condition) {
  used <- all.vars(rlang::quo_get_expr(condition))
  paths <- unique(c(all_dimensions(x), group_paths(x)))
  paths <- paths[leaf(paths) %in% used]
  is_dimension <- paths %in% all_dimensions(x)
  dimension <- unique(c(paths[is_dimension], unlist(lapply(paths[!is_dimension], value_dimensions, recipe = x$recipe))))
  if (length(dimension) != 1) {
    refuse_usage(
      sprintf("the condition %s is not about one dimension", rlang::as_label(condition)),
      "Filter by the coordinates first, and by the rest after as_tibble()."
    )
  }
  columns <- lapply(paths, function(path) if (path == dimension) labels_of(x, path) else read_variable(x, path))
  operators <- time_operators()
  mask <- rlang::new_data_mask(list2env(stats::setNames(columns, leaf(paths)), parent = operators), operators)
  mask$.data <- rlang::as_data_pronoun(mask)
  is_kept <- rlang::eval_tidy(condition, mask)
  if (!is.logical(is_kept) || length(is_kept) != length(cells_of(x, dimension)[[1]])) {
    refuse_usage(sprintf("the condition %s is not true or false for each cell", rlang::as_label(condition)))
  }
  list(dimension = dimension, is_kept = is_kept)
}

# R itself would compare a POSIXct's seconds with a Date's days, and would read text in the local time zone.
time_operators <- function() {
  compare <- function(operator) {
    function(e1, e2) if (is_time(e1) || is_time(e2)) compare_times(operator, e1, e2) else match.fun(operator)(e1, e2)
  }
  operators <- sapply(names(mirrored_comparisons), compare)
  operators$between <- function(x, left, right) operators$`>=`(x, left) & operators$`<=`(x, right)
  operators$`%in%` <- function(x, table) {
    if (!is_time(x)) {
      return(x %in% table)
    }
    seq_along(x) %in% unlist(equal_cells(list(labels = x, is_longitude = FALSE), table))
  }
  operators$`::` <- function(package, name) {
    package <- as.character(substitute(package))
    name <- as.character(substitute(name))
    if (package %in% c("base", "dplyr") && name %in% names(operators)) {
      return(operators[[name]])
    }
    getExportedValue(package, name)
  }
  list2env(operators)
}
