#' Open thousands of netCDF, HDF5 or GeoTIFF files as one dataset
#'
#' A recipe is a small file that says where a dataset's values lie in an archive of other files. [cb_open()] opens one,
#' [cb_sel()] selects from it, and [cb_read()] reads the selection. [cb_build()] makes one.
#'
#' @section Errors:
#' Every error has the class `chunkbook_error`, and the fields `cause`, `remedy` and `files`. It also has one of these:
#'
#' * `chunkbook_usage_error`: an argument is wrong.
#' * `chunkbook_unsupported`: this package cannot read something that the Python package can.
#' * `chunkbook_source_error`: a file cannot be read. It may also be a `chunkbook_source_not_found`, a
#'   `chunkbook_source_changed` or a `chunkbook_source_unavailable`.
#' * `chunkbook_build_error` or `chunkbook_export_error`: the command refused the files.
#'
#' @section Options:
#' * `chunkbook.threads` is how many threads decode chunks. The default is 2.
#' * `chunkbook.command` is the path of the `chunkbook` program, if that is not on the `PATH`.
#'
#' @useDynLib chunkbook, .registration = TRUE, .fixes = "C_"
#' @importFrom rlang %||%
#' @keywords internal
"_PACKAGE"

.onLoad <- function(libname, pkgname) {
  if (isNamespaceLoaded("terra")) {
    register_rast()
  }
  setHook(packageEvent("terra", "onLoad"), function(...) register_rast())
}
