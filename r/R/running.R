# Running the chunkbook command with --json, and turning what it prints into a result or a condition.

error_classes <- list(
  UsageError = "usage_error",
  BuildError = "build_error",
  ExportError = "export_error",
  SourceError = "source_error",
  SourceNotFound = c("source_not_found", "source_error"),
  SourceChanged = c("source_changed", "source_error"),
  SourceUnavailable = c("source_unavailable", "source_error")
)

run_command <- function(name, arguments, flags, storage_options, table = NULL) {
  program <- Sys.which(getOption("chunkbook.command", "chunkbook"))
  if (!nzchar(program)) {
    refuse_usage(
      "the command chunkbook was not found",
      "Install the Python package, and put its command on the PATH or in options(chunkbook.command = )."
    )
  }
  table_file <- NULL
  if (!is.null(table)) {
    table_file <- tempfile(fileext = ".parquet")
    on.exit(unlink(table_file))
    arrow::write_parquet(table, table_file)
    flags$table <- "-" # the recipe then holds the rows, and needs no file that will be gone
  }
  words <- c(name, "--json", "--quiet", as_flags(c(flags, list(storage_option = storage_options))), "--", arguments)
  done <- processx::run(
    program, enc2native(words),
    stdin = table_file, error_on_status = FALSE, env = c("current", PYTHONUTF8 = "1"), encoding = "UTF-8"
  )
  result <- tryCatch(jsonlite::parse_json(done$stdout), error = function(error) NULL)
  if (done$status != 0 || is.null(result)) {
    refuse_as_told(result[["error"]], done)
  }
  for (message in result[["warnings"]]) {
    warn(message)
  }
  result
}

# Each flag is one word with its value, so that no value can pass for a flag.
as_flags <- function(flags) {
  if (!all(grepl("^[a-z][a-z_]*$", rlang::names2(flags)))) {
    refuse_usage("each further argument needs the name of a flag", 'Write it as in on_error = "skip".')
  }
  words <- Map(function(name, value) {
    flag <- paste0("--", gsub("_", "-", name, fixed = TRUE))
    if (is.logical(value) && is.null(names(value))) {
      return(if (isTRUE(value)) flag)
    }
    paste0(flag, "=", flag_values(value), recycle0 = TRUE)
  }, names(flags), flags)
  unlist(words, use.names = FALSE)
}

# c(a = 1) gives "a=1", and list(a = list(b = 1)) gives "a:b=1".
flag_values <- function(values) {
  if (is.null(names(values))) {
    return(vapply(values, value_as_text, "", USE.NAMES = FALSE))
  }
  unlist(Map(function(name, value) {
    if (is.null(names(value))) paste0(name, "=", value_as_text(value)) else paste0(name, ":", flag_values(value))
  }, names(values), values))
}

value_as_text <- function(value) {
  text <- if (is.numeric(value)) sprintf("%.15g", as.numeric(value)) else as.character(value)
  paste(if (is.logical(value)) tolower(text) else text, collapse = ", ")
}

refuse_as_told <- function(error, done) {
  if (is.null(error)) { # such as a flag that does not exist
    said <- utils::tail(strsplit(trimws(done$stderr), "\n")[[1]], 1)
    class <- if (identical(done$status, 2L)) "usage_error" else "error"
    refuse(class, paste(c("the command failed", said), collapse = ": "))
  }
  problems <- lapply(error$problems, function(problem) {
    list(cause = problem$cause, files = vapply(problem$files, identity, ""), remedy = problem$remedy)
  })
  files <- as.character(unlist(lapply(problems, function(problem) names(problem$files))))
  class <- error_classes[[error$class]] %||% "error"
  refuse(class, problems[[1]]$cause, problems[[1]]$remedy, unique(files), error$message, problems = problems)
}
