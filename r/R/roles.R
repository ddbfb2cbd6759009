# What the CF conventions say each variable is for.

words_of <- function(text) {
  if (is_string(text)) strsplit(trimws(text), "[[:space:]:]+")[[1]] else character()
}

# The variables that one attribute of the variable at `path` names.
referred <- function(recipe, path, attribute) {
  names <- words_of(recipe$spec$variables[[path]]$attributes[[attribute]])
  as.character(unlist(lapply(names, find_nearby, recipe = recipe, owner = path)))
}

# The coordinate that each variable of bounds belongs to, by the path of the bounds.
bounds_owners <- function(recipe) {
  if (is.null(recipe$bounds_owners)) {
    owners <- character()
    for (path in names(recipe$spec$variables)) {
      owners[c(referred(recipe, path, "bounds"), referred(recipe, path, "climatology"))] <- path
    }
    recipe$bounds_owners <- owners
  }
  recipe$bounds_owners
}

has_coordinate <- function(recipe, dimension) {
  identical(value_dimensions(recipe, dimension), dimension)
}

# Coordinates, their bounds, and grid mappings.
describing_paths <- function(recipe) {
  if (is.null(recipe$describing_paths)) {
    paths <- as.character(names(recipe$spec$variables))
    named <- lapply(paths, function(path) {
      c(referred(recipe, path, "coordinates"), referred(recipe, path, "grid_mapping"))
    })
    loose <- lapply(names(recipe$spec$groups), function(group) {
      child(group, words_of(recipe$spec$groups[[group]]$attributes[["coordinates"]]))
    })
    of_dimensions <- paths[vapply(paths, has_coordinate, TRUE, recipe = recipe)]
    recipe$describing_paths <- c(of_dimensions, unlist(named), unlist(loose), names(bounds_owners(recipe)))
  }
  recipe$describing_paths
}

axis_signs <- list(
  longitude = list(units = "^degrees?_?e(ast)?$", standard_name = "^longitude$", name = "^lon(gitude)?$"),
  latitude = list(units = "^degrees?_?n(orth)?$", standard_name = "^latitude$", name = "^lat(itude)?$"),
  x = list(axis = "^x$", standard_name = "^(projection_x_|grid_longitude)", name = "^(x|rlon|easting)$"),
  y = list(axis = "^y$", standard_name = "^(projection_y_|grid_latitude)", name = "^(y|rlat|northing)$")
)

# "longitude", "latitude", "x" or "y" for a horizontal coordinate, and otherwise "".
axis_role <- function(recipe, path) {
  attributes <- attributes_of(recipe, path)
  units <- tolower(text_attribute(attributes, "units"))
  # A name alone makes no longitude of what is in metres, on a rotated grid, or counted the other way.
  is_rotated <- startsWith(text_attribute(attributes, "standard_name"), "grid_")
  is_reversed <- grepl("^degree.*(w|west|[_ ]s|south)$", units)
  may_be_geographic <- grepl("^(degree.*)?$", units) && !is_rotated && !is_reversed
  attributes$name <- leaf(path)
  for (role in names(axis_signs)) {
    signs <- axis_signs[[role]]
    texts <- tolower(vapply(names(signs), text_attribute, "", attributes = attributes))
    if (any(mapply(grepl, signs, texts)) && (may_be_geographic || role %in% c("x", "y"))) {
      return(role)
    }
  }
  ""
}
