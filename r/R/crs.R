# Where a variable's cells are on the Earth.

metres_in <- c(
  m = 1, metre = 1, meter = 1, km = 1000, kilometre = 1000, kilometer = 1000,
  ft = 0.3048, foot = 0.3048, feet = 0.3048, us_survey_foot = 1200 / 3937, us_survey_feet = 1200 / 3937
)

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

# Returns the paths of the x and y `dimensions` and of their `coordinates`, the `crs` or "", and the `scale` from the
# coordinates' units to its own. It is NULL for a variable without such dimensions.
horizontal_grid <- function(x, path) {
  recipe <- x$recipe
  across <- axis_coordinates(recipe, path, "longitude", "x")
  up <- axis_coordinates(recipe, path, "latitude", "y")
  dimensions <- unlist(lapply(c(across, up), dimensions_of, recipe = recipe))
  if (length(across) != 1 || length(up) != 1 || anyDuplicated(dimensions)) {
    return(NULL)
  }
  is_geographic <- axis_role(recipe, across) == "longitude"
  mapping <- grid_mapping_of(recipe, path)
  units <- tolower(text_attribute(attributes_of(recipe, across), "units"))
  scale <- if (is_geographic) 1 else scale_to_crs(units, mapping)
  crs <- if (is.na(scale)) "" else crs_of(mapping, scale)
  if (is_geographic && startsWith(text_attribute(mapping, "grid_mapping_name"), "rotated_")) {
    crs <- "" # either the axes are misnamed, or the mapping is left over from another grid
  } else if (is_geographic && !is_in_degrees(crs)) {
    crs <- "EPSG:4326" # degrees beside a projection's parameters are still degrees
  }
  list(
    dimensions = dimensions, coordinates = c(across, up), crs = crs, scale = if (is.na(scale)) 1 else scale,
    is_geographic = is_geographic
  )
}

# The coordinates of a variable's dimensions that have one of these roles, or else its others of one dimension.
axis_coordinates <- function(recipe, path, ...) {
  has_role <- function(each) length(dimensions_of(recipe, each)) == 1 && axis_role(recipe, each) %in% c(...)
  labelled <- Filter(function(dimension) has_coordinate(recipe, dimension), dimensions_of(recipe, path))
  found <- Filter(has_role, labelled)
  if (length(found) > 0) found else Filter(has_role, referred(recipe, path, "coordinates"))
}

is_in_degrees <- function(crs) {
  grepl("^\\s*(GEOG|GEOD|\\+proj=longlat)", crs)
}

grid_mapping_of <- function(recipe, path) {
  mappings <- referred(recipe, path, "grid_mapping")
  if (length(mappings) > 0) attributes_of(recipe, mappings[1]) else list()
}

wkt_of <- function(mapping) {
  if (nzchar(text_attribute(mapping, "crs_wkt"))) mapping$crs_wkt else text_attribute(mapping, "spatial_ref")
}

# NA where the units are unknown, or do not fit the CRS.
scale_to_crs <- function(units, mapping) {
  wkt <- wkt_of(mapping)
  if (!nzchar(units) || (startsWith(units, "degree") && is_in_degrees(wkt))) {
    return(1)
  }
  if (grepl("^rad(ians?)?$", units)) { # a geostationary satellite's scan angles
    return(number_attribute(mapping, "perspective_point_height") %||% NA)
  }
  metres <- metres_of(units)
  own_metres <- metres_of_wkt(wkt)
  if (isTRUE(abs(metres / own_metres - 1) < 1e-5)) { # "ft" stands for any kind of foot
    return(1)
  }
  # Metres beside a CRS in feet may as well be mislabelled feet.
  if (own_metres == 1) metres else NA
}

# How many metres units such as "km" or "100 km" are, or NA.
metres_of <- function(units) {
  fields <- match_fields("^(?:(?<factor>\\d[\\d.e+-]*) +)?(?<name>.*?)s?$", units)
  number_or(fields$factor, 1) * unname(metres_in[gsub(" ", "_", fields$name)])
}

# The unit of x and y is the last one before any heights, or any shift to another datum. Without WKT it is the metre.
metres_of_wkt <- function(wkt) {
  horizontal <- sub("(VERT_CS|VERTCRS|TARGETCRS)\\[.*", "", wkt)
  fields <- match_fields('(?s)^.*UNIT\\["[^"]*",\\s*(?<metres>[\\d.eE+-]+)', horizontal)
  if (is.null(fields)) 1 else as.numeric(fields$metres)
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
