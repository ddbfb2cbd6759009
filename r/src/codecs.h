/* Decoders, as docs/codecs.md specifies them. None calls R, so they may run in any thread. */
#ifndef CHUNKBOOK_CODECS_H
#define CHUNKBOOK_CODECS_H

#include <stddef.h>
#include <stdint.h>

#define MAX_PARAMS 4

typedef struct {
    const uint8_t *data;
    size_t size;
} input;

typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} output;

/* Fills `out`, and never beyond its capacity. Returns NULL, or what is wrong with the bytes. */
typedef const char *decoder(input in, const size_t *params, output *out);

decoder undo_deflate, undo_fletcher32, undo_shuffle, undo_bit_planes, undo_lz4, undo_blosclz, undo_lzw,
    undo_differences, undo_float_differences, undo_short_strip;

uint32_t crc32_of(input in);

#define TOO_LONG "it decodes to more bytes than a chunk has"
#define BAD_PARAMS "its codec has impossible parameters"

#endif
