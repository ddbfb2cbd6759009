# Writes what stars and terra see of some variables to numbered files. For each it takes four arguments: the dataset,
# the variable, and the first row and the number of rows that terra is to read (0 for all).
arguments <- matrix(commandArgs(TRUE), nrow = 4)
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
  rows <- as.integer(arguments[3:4, n])
  values <- if (rows[2] == 0) terra::values(r) else terra::values(r, row = rows[1], nrows = rows[2])
  save("terra", values, terra::crs(r), format(terra::time(r), "%Y-%m-%dT%H:%M:%S"))
}
