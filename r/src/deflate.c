/* zlib streams and CRC-32, by libdeflate if `configure` found it and otherwise by zlib. */
#include "codecs.h"

#define DAMAGED "it is not a sound zlib stream"

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>

const char *undo_deflate(input in, const size_t *params, output *out) {
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state) return "there is no memory to inflate it";
    enum libdeflate_result result =
        libdeflate_zlib_decompress(state, in.data, in.size, out->data, out->capacity, &out->size);
    libdeflate_free_decompressor(state);
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return TOO_LONG;
    return result == LIBDEFLATE_SUCCESS ? NULL : DAMAGED;
}

uint32_t crc32_of(input in) { return libdeflate_crc32(0, in.data, in.size); }

#else
#include <zlib.h>

const char *undo_deflate(input in, const size_t *params, output *out) {
    uLongf size = out->capacity;
    int result = uncompress(out->data, &size, in.data, in.size);
    out->size = size;
    if (result == Z_BUF_ERROR) return TOO_LONG;
    return result == Z_OK ? NULL : DAMAGED;
}

uint32_t crc32_of(input in) { return crc32_z(0, in.data, in.size); }

#endif
