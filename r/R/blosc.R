# Blosc 1 frames: a header, the offset of each block, and blocks that may be split into one stream for each byte.

blosc_compressors <- c("blosc:blosclz", "blosc:lz4", "snappy", "deflate", "zstd")
blosc_header_bytes <- 16

blosc_header <- function(frame) {
  flags <- as.logical(rawToBits(frame[3]))
  list(
    has_shuffle = flags[1],
    is_plain = flags[2],
    has_bitshuffle = flags[3],
    may_split = !flags[5],
    compressor = blosc_compressors[unsigned_at(frame, 2, 1) %/% 32 + 1],
    width = unsigned_at(frame, 3, 1),
    size = unsigned_at(frame, 4, 4),
    block_size = unsigned_at(frame, 8, 4)
  )
}

undo_blosc <- function(frame, capacity) {
  header <- blosc_header(frame)
  is_sound <- length(frame) >= blosc_header_bytes && as.integer(frame[1]) <= 2 && header$size <= capacity &&
    header$block_size > 0 && header$width > 0
  if (!is_sound) {
    stop("it is not a Blosc 1 frame of the right size")
  }
  if (header$is_plain) {
    return(slice(frame, blosc_header_bytes, header$size))
  }
  if (identical(header$compressor, "snappy")) {
    refuse_unsupported("the R package does not read Blosc with the compressor 'snappy'")
  }
  blocks <- lapply(seq_len(ceiling(header$size / header$block_size)) - 1, function(number) {
    offset <- unsigned_at(frame, blosc_header_bytes + 4 * number, 4)
    blosc_block(frame, offset, min(header$block_size, header$size - number * header$block_size), header)
  })
  as.raw(unlist(blocks))
}

blosc_block <- function(frame, offset, size, header) {
  is_split <- header$may_split && size == header$block_size && header$width <= 16 && size / header$width >= 128
  streams <- vector("list", if (is_split) header$width else 1)
  stream_size <- size / length(streams)
  for (number in seq_along(streams)) {
    stored_size <- unsigned_at(frame, offset, 4)
    stream <- slice(frame, offset + 4, stored_size)
    streams[[number]] <- if (stored_size == stream_size) stream else undo_codec(stream, header$compressor, stream_size)
    offset <- offset + 4 + stored_size
  }
  if (any(lengths(streams) != stream_size)) {
    stop("a block of its Blosc frame has the wrong size")
  }
  block <- unlist(streams)
  if (header$has_shuffle && header$width > 1) {
    return(undo_codec(block, "shuffle", size, header$width))
  }
  if (header$has_bitshuffle) {
    return(undo_codec(block, "blosc:bitshuffle", size, header$width))
  }
  block
}
