# CF packing: fill values, _Unsigned, scales and offsets. The arithmetic is in doubles, as ncdf4's is.

unpack <- function(values, type, attributes) {
  fill_value <- number_attribute(attributes, "_FillValue")
  unsigned <- text_attribute(attributes, "_Unsigned")
  if ((type$kind == "i" && unsigned == "true") || (type$kind == "u" && unsigned == "false")) {
    values <- with_other_sign(values, type)
    fill_value <- with_other_sign(fill_value, type)
  }
  for (missing in c(fill_value, number_attribute(attributes, "missing_value"))) {
    values[values == missing] <- NA
  }
  if (type$kind == "f") {
    values[is.nan(values)] <- NA
  }
  if (!is.null(attributes[["scale_factor"]])) {
    values <- values * attributes$scale_factor
  }
  if (!is.null(attributes[["add_offset"]])) {
    values <- values + attributes$add_offset
  }
  values
}

# The numbers that have the same bits in the integer type of the other sign.
with_other_sign <- function(values, type) {
  count <- 256^type$width
  if (type$kind == "i") {
    ifelse(values < 0, values + count, values)
  } else {
    ifelse(values >= count / 2, values - count, values)
  }
}

missing_values <- function(attributes) {
  c(number_attribute(attributes, "_FillValue"), number_attribute(attributes, "missing_value"))
}

check_packing <- function(variable) {
  for (name in intersect(c("scale_factor", "add_offset"), names(variable$attributes))) {
    if (length(number_attribute(variable$attributes, name)) != 1) {
      remedy <- sprintf('Correct it with cb_build(attr = "%s:%s=NUMBER").', variable$name, name)
      refuse_unsupported(sprintf("the %s of '%s' is not one number", name, variable$name), remedy)
    }
  }
}

# A double holds every whole number only up to 2^53. Beyond that, an identifier or a count would be another one.
check_exact <- function(values, variable) {
  is_wide <- variable$type$kind != "f" && variable$type$width == 8
  if (is_wide && is.null(variable$attributes[["scale_factor"]]) && any(abs(values) >= 2^53, na.rm = TRUE)) {
    cause <- sprintf("'%s' has integers of 2^53 or more, which R cannot hold exactly", variable$name)
    refuse_unsupported(cause, "Read it in Python.")
  }
}
