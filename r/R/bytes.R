# Small jobs on raw vectors. Offsets count from 0, as in the format.

slice <- function(bytes, offset, length) {
  length <- min(length, length(bytes) - offset)
  if (length <= 0) {
    return(raw())
  }
  if (length == length(bytes)) {
    return(bytes)
  }
  bytes[(offset + 1):(offset + length)]
}

# The little-endian unsigned integer at `offset`, or NA if the bytes end first.
unsigned_at <- function(bytes, offset, width) {
  if (offset + width > length(bytes)) {
    return(NA_real_)
  }
  sum(as.numeric(bytes[offset + seq_len(width)]) * 256^(seq_len(width) - 1))
}

crc32 <- function(bytes) {
  .Call(C_checksum, bytes)
}

to_base64 <- function(bytes) {
  gsub("\\s", "", jsonlite::base64_enc(bytes))
}

# Each string ends at its first NUL, and a byte that is not UTF-8 becomes U+FFFD.
text_until_nul <- function(bytes) {
  end <- match(as.raw(0), bytes, nomatch = length(bytes) + 1)
  replacement <- rawToChar(as.raw(c(0xef, 0xbf, 0xbd)))
  iconv(rawToChar(bytes[seq_len(end - 1)]), "UTF-8", "UTF-8", sub = replacement)
}
