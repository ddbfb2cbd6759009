# Rscript in_r.R JOB PATH... prints the seconds that a job takes, and its result. Loading packages is not timed.

read_pixel <- function(file) {
  opened <- ncdf4::nc_open(file, suppress_dimvals = TRUE)
  on.exit(ncdf4::nc_close(opened))
  ncdf4::ncvar_get(opened, "sst", start = c(700, 300, 1, 1), count = c(1, 1, 1, 1))
}

jobs <- list(
  pixel_chunkbook = function(recipe) {
    sum(chunkbook::cb_read(chunkbook::cb_isel(chunkbook::cb_open(recipe), lon = 700, lat = 300), "sst"))
  },
  pixel_ncdf4 = function(files) sum(vapply(files, read_pixel, 0)),
  # ncdf4 can read a URL by itself, with "#mode=bytes", but its many small requests make that far slower.
  download_ncdf4 = function(urls) {
    copy <- tempfile()
    sum(vapply(urls, function(url) read_pixel(curl::curl_download(url, copy)), 0))
  },
  open_chunkbook = function(recipe) {
    length(chunkbook::cb_read(chunkbook::cb_open(recipe), "time"))
  },
  open_stars = function(export) {
    dim(stars::read_mdim(sprintf('ZARR:"%s"', export), "sst", proxy = TRUE))[["time"]]
  }
)
packages <- list(chunkbook = c("chunkbook", "arrow", "curl", "jsonlite"), ncdf4 = c("ncdf4", "curl"), stars = "stars")

arguments <- commandArgs(trailingOnly = TRUE)
invisible(lapply(packages[[sub(".*_", "", arguments[1])]], loadNamespace))
seconds <- system.time(result <- jobs[[arguments[1]]](arguments[-1]))[["elapsed"]]
cat(seconds, sprintf("%.2f", result), "\n")
