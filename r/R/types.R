# The format's types and attributes, as R values.

# Returns the `kind`, the `width` in bytes and the byte order of a type. `name` is the variable, for a refusal.
parse_type <- function(type, name) {
  if (identical(type, "text")) {
    return(list(kind = "text"))
  }
  if (!is_string(type) || !grepl("^[<>|]([iu][1248]|f[48]|[SU][1-9][0-9]*)$", type)) {
    shown <- if (is_string(type)) sprintf("the type '%s'", type) else "a compound type"
    refuse_unsupported(sprintf("'%s' has %s, which the R package does not read", name, shown), "Read it in Python.")
  }
  kind <- substr(type, 2, 2)
  size <- as.numeric(substring(type, 3))
  endian <- if (startsWith(type, ">")) "big" else "little"
  list(kind = kind, width = if (kind == "U") 4 * size else size, endian = endian)
}

is_number_type <- function(type) {
  type$kind %in% c("i", "u", "f")
}

# Doubles, or strings.
from_bytes <- function(bytes, type) {
  if (is_number_type(type)) {
    return(.Call(C_as_numbers, bytes, type$kind, type$width, type$endian != .Platform$endian))
  }
  offsets <- (seq_len(length(bytes) / type$width) - 1) * type$width
  decode <- if (type$kind == "S") text_until_nul else function(one) from_utf32(one, type$endian)
  vapply(offsets, function(offset) decode(slice(bytes, offset, type$width)), "")
}

from_utf32 <- function(bytes, endian) {
  points <- readBin(bytes, "integer", length(bytes) / 4, endian = endian)
  intToUtf8(points[points != 0])
}

# A named list of strings, numbers and raw vectors. An attribute of any other type is its bytes.
parse_attributes <- function(attributes) {
  lapply(attributes, function(value) {
    if (is.null(names(value))) {
      return(as.character(unlist(value)))
    }
    if (!is.null(value[["base64"]])) {
      return(jsonlite::base64_dec(value$base64))
    }
    vapply(as.list(value$value), as.numeric, 0) # this also reads "NaN", "Infinity" and long integers
  })
}

text_attribute <- function(attributes, name) {
  if (is_string(attributes[[name]])) attributes[[name]] else ""
}

number_attribute <- function(attributes, name) {
  if (is.numeric(attributes[[name]])) attributes[[name]]
}
