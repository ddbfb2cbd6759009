# The conditions that the package raises. Their classes mirror the Python package's errors.

refuse <- function(class, cause, remedy = "", files = character(), message = NULL, ...) {
  if (is.null(message)) {
    headline <- paste(c(files, cause), collapse = ": ")
    message <- trimws(paste(encodeString(headline), remedy, sep = "\n"))
  }
  classes <- unique(c(paste0("chunkbook_", class), "chunkbook_error"))
  stop(errorCondition(message, cause = cause, remedy = remedy, files = files, ..., class = classes))
}

refuse_usage <- function(cause, remedy = "") {
  refuse("usage_error", cause, remedy)
}

convert_remedy <- "Read it with the Python package, or write it as Zarr with cb_convert() and build a recipe of that."

refuse_unsupported <- function(cause, remedy = convert_remedy, files = character()) {
  refuse("unsupported", cause, remedy, files)
}

# `kind` is "not_found", "changed" or "unavailable", or else "error".
refuse_source <- function(location, cause, remedy = "", kind = "error") {
  refuse(c(paste0("source_", kind), "source_error"), cause, remedy, shown_location(location))
}

refuse_as_no_recipe <- function(location) {
  refuse_source(location, "is not a recipe", "Make one from data files with cb_build().")
}

refuse_damaged <- function(location, cause) {
  refuse_source(location, paste("is a damaged recipe:", cause), "Copy or build it again.")
}

warn <- function(message) {
  warning(warningCondition(message, class = "chunkbook_warning"))
}

quoted <- function(names) {
  paste0("'", names, "'", collapse = ", ")
}

is_string <- function(x) {
  is.character(x) && length(x) == 1 && !is.na(x)
}

need_package <- function(name) {
  if (!requireNamespace(name, quietly = TRUE)) {
    refuse_usage(sprintf("this needs the package %s", name), sprintf('Run install.packages("%s").', name))
  }
}
