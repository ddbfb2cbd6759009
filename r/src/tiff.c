/* TIFF's LZW, its two predictors, and its short last strip. */
#include <stdlib.h>
#include <string.h>

#include "codecs.h"

enum { CLEAR = 256, END = 257, FIRST_ENTRY = 258, ENTRIES = 4096 };

/* TIFF widens its codes one entry sooner than it needs to. */
static int code_width(size_t next_entry) {
    if (next_entry < 511) return 9;
    if (next_entry < 1023) return 10;
    return next_entry < 2047 ? 11 : 12;
}

static size_t code_at(input in, size_t bit, int width) {
    uint32_t window = 0;
    for (size_t i = bit / 8; i < bit / 8 + 3; i++) window = window << 8 | (i < in.size ? in.data[i] : 0);
    return window >> (24 - bit % 8 - width) & ((1u << width) - 1);
}

/* Each entry is a string that is already in the output, so the table holds only where it is. */
const char *undo_lzw(input in, const size_t *params, output *out) {
    size_t starts[ENTRIES], lengths[ENTRIES];
    size_t next_entry = FIRST_ENTRY, last_length = 0, bit = 0;
    out->size = 0;
    if (code_at(in, 0, 9) != CLEAR) return "it is not LZW as TIFF 6 has it";
    for (int width = 9; bit + width <= in.size * 8; width = code_width(next_entry)) {
        size_t code = code_at(in, bit, width);
        bit += width;
        if (code == END) break;
        if (code == CLEAR) {
            next_entry = FIRST_ENTRY;
            last_length = 0;
            continue;
        }
        if (last_length && next_entry < ENTRIES) {
            starts[next_entry] = out->size - last_length;
            lengths[next_entry++] = last_length + 1;
        }
        if (code >= next_entry) return "its LZW stream is damaged";
        last_length = code < CLEAR ? 1 : lengths[code];
        if (last_length > out->capacity - out->size) return TOO_LONG;
        for (size_t i = 0; i < last_length; i++) {
            out->data[out->size++] = code < CLEAR ? code : out->data[starts[code] + i];
        }
    }
    return NULL;
}

/* Returns the bytes in a row of pixels, samples and width, or 0 if a chunk cannot have such a row. */
static size_t row_size(const size_t *params, const output *out) {
    double size = (double)params[0] * params[1] * params[2];
    return size <= out->capacity ? (size_t)size : 0;
}

static void add_with_carry(uint8_t *value, const uint8_t *before, size_t width, size_t is_big_endian) {
    unsigned sum = 0;
    for (size_t i = 0; i < width; i++) {
        size_t byte = is_big_endian ? width - 1 - i : i;
        sum = (sum >> 8) + value[byte] + before[byte];
        value[byte] = (uint8_t)sum;
    }
}

const char *undo_differences(input in, const size_t *params, output *out) {
    size_t row = row_size(params, out), width = params[2], pixel = params[1] * width;
    if (row == 0) return BAD_PARAMS;
    if (in.size > out->capacity) return TOO_LONG;
    out->size = in.size - in.size % row;
    memcpy(out->data, in.data, out->size);
    for (uint8_t *line = out->data; line < out->data + out->size; line += row) {
        for (size_t i = pixel; i < row; i += width) add_with_carry(line + i, line + i - pixel, width, params[3]);
    }
    return NULL;
}

const char *undo_float_differences(input in, const size_t *params, output *out) {
    size_t row = row_size(params, out), samples = params[1], width = params[2];
    if (row == 0) return BAD_PARAMS;
    if (in.size > out->capacity) return TOO_LONG;
    uint8_t *planes = malloc(row);
    if (!planes) return "there is no memory to decode it";
    size_t count = row / width;
    out->size = in.size - in.size % row;
    for (size_t start = 0; start < out->size; start += row) {
        memcpy(planes, in.data + start, row);
        for (size_t i = samples; i < row; i++) planes[i] += planes[i - samples];
        for (size_t plane = 0; plane < width; plane++) {
            uint8_t *first = out->data + start + (width - 1 - plane);
            for (size_t i = 0; i < count; i++) first[i * width] = planes[plane * count + i];
        }
    }
    free(planes);
    return NULL;
}

const char *undo_short_strip(input in, const size_t *params, output *out) {
    size_t kept = params[0], whole = params[1];
    if (kept > whole || whole > out->capacity) return BAD_PARAMS;
    if (in.size < kept) return "its last strip is cut short";
    memcpy(out->data, in.data, kept);
    memset(out->data + kept, 0, whole - kept);
    out->size = whole;
    return NULL;
}
