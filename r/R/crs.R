# Where a variable's cells are on the Earth.

metres_in <- c(m = 1, metre = 1, meter = 1, km = 1000, kilometre = 1000, kilometer = 1000)

# PROJ's name for each of CF's projections, and CF's attribute for each of PROJ's parameters.
cf_projections <- list(
  latitude_longitude = c(proj = "longlat"),
  albers_conical_equal_area = c(proj = "aea", lon_0 = "longitude_of_central_meridian"),
  geostationary = c(proj = "geos", lon_0 = "longitude_of_projection_origin", h = "perspective_point_height"),
  lambert_azimuthal_equal_area = c(proj = "laea", lon_0 = "longitude_of_projection_origin"),
  lambert_conformal_conic = c(proj = "lcc", lon_0 = "longitude_of_central_meridian"),
  mercator = c(proj = "merc", lon_0 = "longitude_of_projection_origin"),
  polar_stereographic = c(proj = "stere", lon_0 = "straight_vertical_longitude_from_pole"),
  transverse_mercator = c(
    proj = "tmerc", lon_0 = "longitude_of_central_meridian", k_0 = "scale_factor_at_central_meridian"
  )
)
cf_parameters <- c(
  lat_0 = "latitude_of_projection_origin", k_0 = "scale_factor_at_projection_origin", x_0 = "false_easting",
  y_0 = "false_northing", R = "earth_radius", a = "semi_major_axis", b = "semi_minor_axis",
  pm = "longitude_of_prime_meridian"
)

# Returns the paths of the x and y `dimensions`, the `crs` or "", and the `scale` from the coordinates' units to its
# own. It is NULL for a variable without such dimensions.
horizontal_grid <- function(x, path) {
  recipe <- x$recipe
  dimensions <- Filter(function(dimension) has_coordinate(recipe, dimension), dimensions_of(recipe, path))
  roles <- vapply(dimensions, axis_role, "", recipe = recipe)
  across <- dimensions[roles %in% c("longitude", "x")]
  up <- dimensions[roles %in% c("latitude", "y")]
  if (length(across) != 1 || length(up) != 1) {
    return(NULL)
  }
  is_geographic <- roles[[across]] == "longitude"
  mapping <- grid_mapping_of(recipe, path)
  units <- tolower(text_attribute(attributes_of(recipe, across), "units"))
  scale <- if (is_geographic) 1 else scale_to_crs(units, mapping)
  crs <- if (is.na(scale)) "" else crs_of(mapping, scale)
  # Degrees beside a projection's parameters are still degrees.
  if (is_geographic && !grepl("^\\s*(GEOG|GEOD|\\+proj=longlat)", crs)) {
    crs <- "EPSG:4326"
  }
  list(dimensions = c(across, up), crs = crs, scale = if (is.na(scale)) 1 else scale, is_geographic = is_geographic)
}

grid_mapping_of <- function(recipe, path) {
  mappings <- referred(recipe, path, "grid_mapping")
  if (length(mappings) > 0) attributes_of(recipe, mappings[1]) else list()
}

wkt_of <- function(mapping) {
  if (nzchar(text_attribute(mapping, "crs_wkt"))) mapping$crs_wkt else text_attribute(mapping, "spatial_ref")
}

scale_to_crs <- function(units, mapping) {
  if (startsWith(units, "rad")) { # a geostationary satellite's scan angles
    return(number_attribute(mapping, "perspective_point_height") %||% NA)
  }
  metres <- if (nzchar(units)) unname(metres_in[sub("s$", "", units)]) else 1
  if (!nzchar(wkt_of(mapping))) {
    return(metres)
  }
  # The coordinates are in the WKT's own units, unless they are kilometres and it knows none.
  if (identical(metres, 1000) && !grepl('UNIT\\["(km|kilomet)', wkt_of(mapping), ignore.case = TRUE)) 1000 else 1
}

crs_of <- function(mapping, scale) {
  if (nzchar(wkt_of(mapping))) {
    return(wkt_of(mapping))
  }
  projection <- cf_projections[[text_attribute(mapping, "grid_mapping_name")]]
  if (is.null(projection) || !all(projection[-1] %in% names(mapping))) {
    return("")
  }
  numbers <- unlist(lapply(c(projection[-1], cf_parameters), function(name) number_attribute(mapping, name)[1]))
  numbers <- c(numbers, standard_parallels(mapping, projection[["proj"]]), ellipsoid_of(mapping))
  is_false_origin <- names(numbers) %in% c("x_0", "y_0") # CF gives these in the units of the coordinates
  numbers[is_false_origin] <- numbers[is_false_origin] * scale
  sweeps_along_x <- identical(mapping[["sweep_angle_axis"]], "x") || identical(mapping[["fixed_angle_axis"]], "y")
  terms <- c(
    paste0("+proj=", projection[["proj"]]),
    sprintf("+%s=%.15g", names(numbers), numbers),
    if (!any(c("R", "a") %in% names(numbers))) "+datum=WGS84",
    if (sweeps_along_x) "+sweep=x"
  )
  paste(terms, collapse = " ")
}

standard_parallels <- function(mapping, projection) {
  parallels <- number_attribute(mapping, "standard_parallel")
  if (is.null(parallels)) {
    return(NULL)
  }
  if (projection %in% c("merc", "stere")) {
    return(c(lat_ts = parallels[1]))
  }
  c(lat_1 = parallels[1], lat_2 = parallels[length(parallels)])
}

ellipsoid_of <- function(mapping) {
  inverse_flattening <- number_attribute(mapping, "inverse_flattening")
  if (is.null(mapping[["semi_minor_axis"]]) && isTRUE(inverse_flattening > 0)) c(rf = inverse_flattening)
}
