#' The files and the byte ranges behind a dataset
#'
#' Both functions list only what the selection needs, and read no source.
#'
#' @param x A dataset from [cb_open()].
#' @param name The name of a variable. It may be left out if there is only one data variable.
#' @return `cb_sources()` returns a data frame with each file's `location`, and its `size`, `modified` time and `etag`
#'   when it was indexed.
#'
#'   `cb_refs()` returns a data frame with a row for each stored chunk: the `variable`, the `location`, `offset` and
#'   `length` of its bytes, and the `mask` of any codecs that were skipped. A column for each dimension gives the first
#'   cell of the selection that lies in the chunk, counted from 1. Values that are not stored in chunks are listed in
#'   runs.
#' @examples
#' sst <- cb_open(system.file("extdata", "sst.recipe", package = "chunkbook"))
#' cb_sources(cb_isel(sst, time = 1:2))
#' cb_refs(sst, "sst")
#' @export
cb_sources <- function(x) {
  check_dataset(x)
  recipe <- x$recipe
  numbers <- lapply(data_paths(x), function(path) {
    variable <- recipe$spec$variables[[path]]
    if (is.null(variable[["values"]])) {
      pieces <- variable_pieces(recipe, variable)
      pieces$source[pieces_in(pieces, cells_of(x, dimensions_of(recipe, path)))$touched] + 1
    }
  })
  is_whole <- length(x$selection) == 0 && is.null(x$chosen) && x$group == "/"
  numbers <- if (is_whole) seq_len(recipe$spec$sources) else sort(unique(as.numeric(unlist(numbers))))
  sources <- lapply(source_table(recipe)[c("size", "modified", "etag")], function(column) column[numbers])
  data.frame(
    location = source_locations(recipe, numbers),
    size = ifelse(sources$size < 0, NA_real_, sources$size),
    modified = .POSIXct(ifelse(sources$modified == 0, NA_real_, sources$modified / 1e9), "UTC"),
    etag = sources$etag
  )
}

#' @rdname cb_sources
#' @export
cb_refs <- function(x, name = NULL) {
  check_dataset(x)
  variable <- describe_variable(x$recipe, variable_path(x, name))
  if (!is.null(variable[["values"]])) {
    refuse_usage(sprintf("the recipe holds '%s' itself, so it has no byte ranges", variable$name))
  }
  tasks <- plan_read(x$recipe, variable, cells_of(x, variable$dimensions))$tasks
  column <- function(of_task) as.numeric(unlist(lapply(tasks, of_task)))
  sources <- column(function(task) rep(task$source, length(task$offset)))
  locations <- source_locations(x$recipe, sources)
  refs <- data.frame(variable = rep(leaf(variable$path), length(sources)), location = locations)
  for (field in c("offset", "length", "mask")) {
    refs[[field]] <- column(function(task) task[[field]])
  }
  dimensions <- rev(variable$dimensions)
  for (axis in seq_along(dimensions)) {
    refs[[leaf(dimensions[axis])]] <- column(function(task) first_cells(task, axis, length(dimensions)))
  }
  refs <- refs[refs$length > 0, ]
  rownames(refs) <- NULL
  refs
}

# For each chunk of a task, its first position on one of the variable's `rank` axes.
first_cells <- function(task, axis, rank) {
  axes <- utils::tail(task$axes, rank)
  run_counts <- vapply(axes, function(each) length(each$address), 0)
  run_of_cell <- rep(seq_len(run_counts[axis]), diff(axes[[axis]]$edges))
  firsts <- vapply(split(axes[[axis]]$at, run_of_cell), min, 0)
  rep(firsts, each = strides_of(run_counts)[axis], length.out = prod(run_counts))
}
