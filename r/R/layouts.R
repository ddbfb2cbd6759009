# A layout: how a piece's bytes become values. Its codecs run in C, apart from those that need arrow's zstd.

codecs_in_c <- c("deflate", "shuffle", "fletcher32", "lzw", "differences", "float-differences", "short-strip")
codecs_in_r <- c("zstd", "blosc")
max_chunk_bytes <- 2^31 - 1

parse_layout <- function(layout, variable, recipe) {
  type <- parse_type(layout$type, variable$name)
  codecs <- lapply(layout[["codecs"]], function(codec) list(name = codec$name, params = as.numeric(codec$params)))
  codec_names <- vapply(codecs, function(codec) codec$name, "")
  parsed <- list(
    type = type,
    codecs = codecs,
    needs_r = any(codec_names %in% codecs_in_r),
    fill = if (is.null(layout[["fill"]])) raw(type$width) else jsonlite::base64_dec(layout$fill),
    packing = parse_attributes(layout[["packing"]]),
    time_units = layout[["time_units"]],
    chunk_size = 0,
    capacity = 0
  )
  check_recipe(recipe, length(parsed$fill) == type$width, "a fill value has the wrong size")
  if (is.null(layout[["chunks"]])) {
    return(parsed)
  }
  with_chunks(parsed, as.numeric(layout$chunks), as.numeric(layout[["order"]]), variable, recipe)
}

check_codecs <- function(layouts, variable) {
  needed <- unlist(lapply(layouts, function(layout) lapply(layout$codecs, function(codec) codec$name)))
  unknown <- setdiff(needed, c(codecs_in_c, codecs_in_r))
  if (length(unknown) > 0) {
    cause <- sprintf("'%s' needs the codec %s, which the R package does not have", variable$name, quoted(unknown))
    refuse_unsupported(cause)
  }
}

# Adds the `chunks`, their size, and the bytes between neighbouring cells of a decoded chunk.
with_chunks <- function(layout, chunks, order, variable, recipe) {
  slowest_first <- if (length(order) > 0) order + 1 else seq_along(chunks)
  check_recipe(recipe, c(length(chunks) == variable$pieces$rank, chunks >= 1), "a layout has impossible chunks")
  check_recipe(recipe, identical(as.integer(sort(slowest_first)), seq_along(chunks)), "a layout has a wrong order")
  layout$chunks <- chunks
  layout$chunk_size <- prod(chunks) * layout$type$width
  if (layout$chunk_size > max_chunk_bytes) {
    refuse_unsupported(sprintf("'%s' has chunks of more than 2 GB", variable$name))
  }
  # Between two codecs, a chunk may still have a checksum or padding.
  layout$capacity <- min(2 * layout$chunk_size + 1024, 2^32 - 1)
  layout$cell_strides <- numeric(length(chunks))
  layout$cell_strides[rev(slowest_first)] <- layout$type$width * strides_of(chunks[rev(slowest_first)])
  layout
}

# The cells between neighbours on each axis of an array whose first axis varies fastest.
strides_of <- function(shape) {
  cumprod(c(1, shape))[seq_along(shape)]
}

# Decodes one chunk, for a layout that `needs_r`. Like the functions below, it raises an error for damaged bytes.
undo_codecs <- function(bytes, mask, layout) {
  for (number in rev(seq_along(layout$codecs))) {
    is_skipped <- mask %/% 2^(number - 1) %% 2 == 1
    if (!is_skipped) {
      bytes <- undo_codec(bytes, layout$codecs[[number]]$name, layout$capacity, layout$codecs[[number]]$params)
    }
  }
  if (length(bytes) != layout$chunk_size) {
    stop("it does not decode to the size of a chunk")
  }
  bytes
}

undo_codec <- function(bytes, name, capacity, params = numeric()) {
  decoded <- switch(name,
    zstd = undo_zstd(bytes, capacity),
    blosc = undo_blosc(bytes, capacity),
    .Call(C_undo_codec, bytes, list(name = name, params = params), capacity)
  )
  if (is.character(decoded)) {
    stop(decoded)
  }
  decoded
}

undo_zstd <- function(bytes, capacity) {
  stream <- arrow::CompressedInputStream$create(arrow::BufferReader$create(bytes), "zstd")
  on.exit(stream$close())
  as.raw(stream$Read(capacity))
}
