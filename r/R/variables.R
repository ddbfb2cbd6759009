# One variable of a recipe: its description, and its decoded values.

leaf <- function(path) {
  sub(".*/", "", path)
}

parent <- function(path) {
  sub("(.)/$", "\\1", sub("[^/]*$", "", path))
}

child <- function(group, name) {
  ifelse(startsWith(name, "/"), name, paste0(sub("/$", "", group), "/", name))
}

dimensions_of <- function(recipe, path) {
  as.character(recipe$spec$variables[[path]]$dimensions)
}

attributes_of <- function(recipe, path) {
  parse_attributes(recipe$spec$variables[[path]]$attributes)
}

dimension_size <- function(recipe, dimension) {
  as.numeric(recipe$spec$dimensions[[dimension]]$size)
}

# The variable that an attribute of the variable at `owner` names, in its group or the nearest above. It may be NULL.
find_nearby <- function(recipe, owner, name) {
  group <- parent(owner)
  repeat {
    if (!is.null(recipe$spec$variables[[child(group, name)]])) {
      return(child(group, name))
    }
    if (group == "/") {
      return(NULL)
    }
    group <- parent(group)
  }
}

describe_variable <- function(recipe, path) {
  variable <- recipe$spec$variables[[path]]
  variable$path <- path
  variable$name <- sub("^/", "", path)
  variable$dimensions <- dimensions_of(recipe, path)
  variable$attributes <- attributes_of(recipe, path)
  variable$type <- parse_type(variable$type, variable$name)
  variable$is_char <- variable$type$kind == "S" && variable$type$width == 1
  variable
}

# Returns the selected cells as a vector in C order. Each character of netCDF's `char` is two hexadecimal digits.
read_cells <- function(recipe, variable, selection) {
  if (!is_number_type(variable$type)) {
    return(read_decoded(recipe, variable, selection, identity))
  }
  check_packing(variable)
  values <- read_decoded(recipe, variable, selection, function(own) unpack(own, variable$type, variable$attributes))
  clock <- clock_of(recipe, variable)
  if (!is.null(clock)) {
    values[values == -2^63] <- NA
    return(decode_times(values, clock))
  }
  check_exact(values, variable)
  if (text_attribute(variable$attributes, "dtype") == "bool") values != 0 else values
}

read_decoded <- function(recipe, variable, selection, decode) {
  if (is.null(variable[["values"]])) {
    return(read_pieces(recipe, variable, selection, decode))
  }
  shape <- rev(vapply(variable$dimensions, dimension_size, 0, recipe = recipe))
  values <- held_values(recipe, variable)
  check_recipe(recipe, length(values) == prod(shape), sprintf("'%s' has the wrong number of values", variable$name))
  decode(values[outer_sum(c(1, Map(`*`, rev(selection), strides_of(shape))))])
}

held_values <- function(recipe, variable) {
  if (is.null(recipe$held[[variable$path]])) {
    table <- recipe_table(recipe, "values.parquet")
    row <- variable$values + 1
    check_recipe(recipe, row <= length(table$bytes), "the table of values is cut short")
    if (variable$type$kind %in% c("text", "U")) {
      values <- as.character(table$text[[row]])
    } else if (variable$is_char) {
      values <- as.character(table$bytes[[row]])
    } else {
      values <- from_bytes(table$bytes[[row]], variable$type)
    }
    recipe$held[[variable$path]] <- values
  }
  recipe$held[[variable$path]]
}

# Joins each `width` characters into one string. A cell that no file has is an empty string among them.
chars_to_text <- function(digits, width) {
  bytes <- as.raw(strtoi(sub("^$", "0", digits), 16))
  from_bytes(bytes, list(kind = "S", width = max(width, 1)))
}
