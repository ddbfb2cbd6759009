# An opened recipe file: its recipe.json, and its tables, each of which is loaded when it is first needed.

newest_version <- 2
# Lazy pieces and unknown codecs are refused when a variable needs them.
known_features <- c("overlapping-pieces", "lazy-mends")

load_recipe <- function(location, storage_options, allow_local) {
  recipe <- new.env()
  recipe$location <- location
  recipe$allow_local <- allow_local || !is_url(location)
  recipe$access <- new_access(storage_options, location)
  recipe$zip <- open_zip(recipe$access, location)
  recipe$spec <- recipe_json(recipe$zip)
  recipe$tables <- list()
  recipe$held <- list()
  recipe$checked <- new.env()
  recipe
}

recipe_json <- function(zip) {
  if (is.null(zip$members[["recipe.json"]])) {
    refuse_as_no_recipe(zip$location)
  }
  text <- text_until_nul(zip_member(zip, "recipe.json"))
  spec <- tryCatch(jsonlite::parse_json(text), error = function(error) NULL)
  if (!is.list(spec) || !identical(spec[["format"]], "chunkbook recipe") || !is.numeric(spec[["version"]])) {
    refuse_damaged(zip$location, "its recipe.json cannot be read")
  }
  unknown <- grep("^codec:", setdiff(unlist(spec[["requires"]]), known_features), value = TRUE, invert = TRUE)
  if (spec$version > newest_version) {
    unknown <- paste("format version", spec$version)
  }
  if (length(unknown) > 0) {
    cause <- sprintf("needs %s, which this version of the R package does not know", quoted(unknown))
    refuse_unsupported(cause, "Install a newer version.", shown_location(zip$location))
  }
  spec
}

# A table as a list of columns. Integers are doubles, which hold every offset exactly.
recipe_table <- function(recipe, member) {
  if (is.null(recipe$tables[[member]])) {
    bytes <- zip_member(recipe$zip, member)
    if (!arrow::codec_is_available("zstd")) {
      remedy <- 'Run Sys.setenv(LIBARROW_MINIMAL = "false"), and install arrow again.'
      refuse_unsupported("the package arrow was built without zstd, which recipes need", remedy)
    }
    table <- tryCatch(
      arrow::ParquetFileReader$create(bytes)$ReadTable(),
      error = function(error) refuse_damaged(recipe$location, paste(member, "cannot be read"))
    )
    recipe$tables[[member]] <- stats::setNames(lapply(table$columns, plain_column), names(table))
  }
  recipe$tables[[member]]
}

plain_column <- function(column) {
  if (grepl("^u?int", column$type$name)) {
    column <- column$cast(arrow::float64(), safe = FALSE)
  } else if (grepl("^(large_)?list<.*int", column$type$ToString())) {
    column <- column$cast(arrow::list_of(arrow::float64()), safe = FALSE)
  }
  unclass(column$as_vector())
}

check_recipe <- function(recipe, condition, cause) {
  if (!isTRUE(all(condition))) {
    refuse_damaged(recipe$location, cause)
  }
}

# The columns `offset`, `length` and `mask` of these rows of the chunk table, which count from 0.
chunk_rows <- function(recipe, rows) {
  part_rows <- recipe$spec$chunks$part_rows
  found <- list(offset = rows, length = rows, mask = rows)
  parts <- rows %/% part_rows
  for (part in unique(parts)) {
    table <- recipe_table(recipe, sprintf("chunks/%.0f.parquet", part))
    in_part <- parts == part
    for (column in names(found)) {
      found[[column]][in_part] <- table[[column]][rows[in_part] %% part_rows + 1]
    }
  }
  check_recipe(recipe, found$offset >= 0 & found$length >= 0 & found$mask >= 0, "a chunk has no place in its file")
  found$mask <- found$mask %% 2^32
  found
}

# A variable's pieces. The columns that exist for each axis are matrices, with a row for each piece.
variable_pieces <- function(recipe, variable) {
  table <- recipe_table(recipe, "pieces.parquet")
  rows <- variable$pieces$first + seq_len(variable$pieces$count)
  rank <- variable$pieces$rank
  pieces <- lapply(table[c("source", "layout", "base", "rows")], function(column) column[rows])
  has_layers <- "overlapping-pieces" %in% unlist(recipe$spec[["requires"]])
  pieces$layer <- if (has_layers) table$layer[rows] else numeric(length(rows))
  for (name in c("start", "count", "origin", "step", "strides")) {
    columns <- lapply(table[sprintf("%s_%d", name, seq_len(rank) - 1)], function(column) column[rows])
    check_recipe(recipe, lengths(columns) == length(rows), "the table of pieces lacks a column")
    pieces[[name]] <- matrix(as.numeric(unlist(columns, use.names = FALSE)), length(rows), rank)
  }
  last_cell <- pieces$origin + (pieces$count - 1) * pieces$step
  check_recipe(recipe, !anyNA(pieces, recursive = TRUE), "the table of pieces is cut short")
  check_recipe(recipe, c(pieces$origin, last_cell, pieces$strides, pieces$source) >= 0, "a piece lies outside its file")
  check_recipe(recipe, pieces$source < recipe$spec$sources, "a piece has no source")
  check_recipe(recipe, pieces$layout %in% (seq_along(variable$layouts) - 1), "a piece has no layout")
  pieces
}
