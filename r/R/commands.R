max_arguments <- 500

#' Make, update, export and convert recipes
#'
#' These functions call the `chunkbook` command, which comes with the Python package. It must be on the `PATH`, or be
#' named in `options(chunkbook.command = )`. Its refusals become [errors with classes][chunkbook-package], whose field
#' `problems` lists each `cause` with its `files` and `remedy`. Whatever it leaves out becomes a warning.
#'
#' Any flag of the command is an argument, with `_` for `-`:
#'
#' | On the command line | In R |
#' |---|---|
#' | `--overwrite` | `overwrite = TRUE` |
#' | `--on-error skip` | `on_error = "skip"` |
#' | `--dim time --dim member` | `dim = c("time", "member")` |
#' | `--units tas=K` | `units = c(tas = "K")` |
#' | `--attr pr:units=mm/day` | `attr = list(pr = list(units = "mm/day"))` |
#'
#' @param files Paths, folders, globs or URLs. For `cb_update()` they add to those of the build.
#' @param output Where to write. For `cb_export()`, its ending names the format.
#' @param recipe The path or URL of a recipe, or a dataset from [cb_open()] from which nothing has been selected.
#' @param ... Flags of the command.
#' @param coords A named list or a data frame, with a label for each of the `files`: numbers, text, `Date` or `POSIXct`.
#'   Each becomes a coordinate. For `cb_update()`, give all the files and their labels again.
#' @param storage_options As for [cb_open()]. Other users of a computer can see the arguments of a command, so prefer
#'   `~/.netrc` and `~/.aws` for secrets.
#' @return `cb_build()` and `cb_update()` return the opened recipe. After an update, its attribute `changes` lists the
#'   `new`, `changed`, `gone` and `skipped` files. The other functions return the command's report, invisibly.
#' @examplesIf nzchar(Sys.which("chunkbook"))
#' files <- list.files(system.file("extdata", package = "chunkbook"), "^oisst", full.names = TRUE)
#' sst <- cb_build(files, file.path(tempdir(), "sst.recipe"), drop = "anom", overwrite = TRUE)
#' cb_export(sst, file.path(tempdir(), "sst.vrt"), bands = "sst", overwrite = TRUE)
#' @export
cb_build <- function(files, output = tempfile(fileext = ".recipe"), ..., coords = NULL, storage_options = list()) {
  if (!is_string(output) || !endsWith(tolower(output), ".recipe")) {
    refuse_usage("output must be one path that ends in .recipe", "For other formats, call cb_export() afterwards.")
  }
  inputs <- command_inputs(files, coords)
  run_command("build", inputs$paths, list(output = path.expand(output), ...), storage_options, inputs$table)
  open_result(output, storage_options, files)
}

#' @rdname cb_build
#' @export
cb_update <- function(recipe, files = character(), ..., coords = NULL, storage_options = list()) {
  location <- recipe_location(recipe)
  inputs <- command_inputs(files, coords, may_be_table = !is.null(coords))
  result <- run_command("update", c(location, inputs$paths), list(...), storage_options, inputs$table)
  changes <- lapply(result[c("new", "changed", "gone", "skipped")], as.character)
  structure(open_result(location, storage_options, files, isTRUE(list(...)[["allow_local"]])), changes = changes)
}

#' @rdname cb_build
#' @export
cb_export <- function(recipe, output, ..., storage_options = list()) {
  invisible(run_command("export", c(recipe_location(recipe), path.expand(output)), list(...), storage_options))
}

#' @rdname cb_build
#' @export
cb_convert <- function(recipe, output, ..., storage_options = list()) {
  invisible(run_command("convert", c(recipe_location(recipe), path.expand(output)), list(...), storage_options))
}

recipe_location <- function(recipe) {
  if (is_string(recipe)) {
    return(path.expand(recipe))
  }
  check_dataset(recipe)
  if (length(recipe$selection) > 0 || !is.null(recipe$chosen)) {
    refuse_usage("the command takes a whole recipe, and would ignore this selection", "Give the recipe's path instead.")
  }
  recipe$recipe$location
}

# Returns the `paths` for the command line, or else a `table` of them, which is also the way to pass very many.
command_inputs <- function(files, coords, may_be_table = TRUE) {
  if (!is.character(files) || anyNA(files)) {
    refuse_usage("files must be paths or URLs")
  }
  files <- path.expand(unname(files))
  if (is.null(coords) && (length(files) <= max_arguments || !may_be_table)) {
    return(list(paths = files))
  }
  if (any(rlang::names2(coords) == "") || any(lengths(coords) != length(files))) {
    refuse_usage(
      "coords needs a name, and one label for each file",
      'To take labels from the names of the files, use coord = c(time = "%Y%m%d").'
    )
  }
  if (any(vapply(coords, inherits, TRUE, what = "cb_time"))) {
    refuse_usage("coords cannot hold times of a model's calendar", "as.POSIXct() gives R's dates of the same names.")
  }
  labels <- lapply(coords, function(column) if (is.factor(column)) as.character(column) else unname(column))
  is_instant <- vapply(labels, inherits, TRUE, what = "POSIXt")
  labels[is_instant] <- lapply(labels[is_instant], function(times) .POSIXct(as.numeric(times), "UTC"))
  list(table = list2DF(c(list(path = files), labels)))
}

# A login that was given for no host in particular is for those of the files.
open_result <- function(location, storage_options, files, allow_local = any(!is_url(files))) {
  is_login <- rlang::names2(storage_options) %in% login_keys
  options <- storage_options[!is_login]
  if (any(is_login)) {
    for (place in unique(place_of(Filter(is_url, c(location, files))))) {
      options[[place]] <- utils::modifyList(storage_options[is_login], options[[place]] %||% list())
    }
  }
  cb_open(location, storage_options = options, allow_local = allow_local)
}
