# Takes pairs of a dataset and a variable. Writes what stars and terra see of each to numbered files.
arguments <- matrix(commandArgs(TRUE), nrow = 2)
for (n in seq_len(ncol(arguments))) {
  name <- arguments[1, n]
  message(name)
  variable <- arguments[2, n]
  save <- function(reader, values, crs, times) {
    writeBin(as.double(values), sprintf("%s%d.bin", reader, n))
    writeLines(c(gsub("\n", "", crs), times), sprintf("%s%d.txt", reader, n))
  }
  x <- stars::read_mdim(name, paste0("/", variable))
  times <- if ("time" %in% names(dim(x))) stars::st_get_dimension_values(x, "time")
  if (inherits(times, "units")) times <- c(units::deparse_unit(times), format(as.double(times), digits = 15))
  save("stars", x[[1]], sf::st_crs(x)$wkt, as.character(times))
  r <- terra::rast(name, paste0("/", variable), md = TRUE)
  save("terra", terra::values(r), terra::crs(r), format(terra::time(r), "%Y-%m-%dT%H:%M:%S"))
}
