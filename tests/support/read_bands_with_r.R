# Writes what terra sees of some classic rasters to numbered files, by each way in which people read one.
files <- commandArgs(TRUE)
for (n in seq_along(files)) {
  message(files[n])
  save <- function(what, values) writeBin(as.double(values), sprintf("%s%d.bin", what, n))
  r <- terra::rast(files[n])
  save("extent", c(dim(r), as.vector(terra::ext(r))))
  save("last", terra::values(terra::rast(files[n])[[terra::nlyr(r)]]))
  save("all", terra::values(r))
  # The second and third row, without the first column.
  box <- terra::ext(r) - c(terra::xres(r), 0, (terra::nrow(r) - 3) * terra::yres(r), terra::yres(r))
  save("cropped", terra::values(terra::crop(r, box)))
  save("point", unlist(terra::extract(r, cbind(terra::xFromCol(r, 3), terra::yFromRow(r, 2)))))
  dates <- if (terra::has.time(r)) format(terra::time(r), "%Y-%m-%dT%H:%M:%S") else ""
  facts <- list(gsub("\n", "", terra::crs(r)), terra::units(r)[1], names(r), dates)
  writeLines(sapply(facts, paste, collapse = "|"), sprintf("facts%d.txt", n))
}
