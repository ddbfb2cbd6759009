/* The decoders by name, for R. */
#include <string.h>

#include "chunkbook.h"

static const struct {
    const char *name;
    decoder *undo;
} decoders[] = {
    {"deflate", undo_deflate},
    {"shuffle", undo_shuffle},
    {"fletcher32", undo_fletcher32},
    {"lzw", undo_lzw},
    {"differences", undo_differences},
    {"float-differences", undo_float_differences},
    {"short-strip", undo_short_strip},
    {"blosc:blosclz", undo_blosclz},
    {"blosc:lz4", undo_lz4},
    {"blosc:bitshuffle", undo_bit_planes},
};

SEXP list_item(SEXP list, const char *name) {
    SEXP names = Rf_getAttrib(list, R_NamesSymbol);
    for (R_xlen_t i = 0; i < Rf_xlength(names); i++) {
        if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0) return VECTOR_ELT(list, i);
    }
    Rf_error("the list has no '%s'", name);
}

/* `description` is a list with a `name`, and `params` as doubles. A parameter that is absent or absurd becomes 0. */
codec codec_from(SEXP description) {
    const char *name = CHAR(Rf_asChar(list_item(description, "name")));
    SEXP params = list_item(description, "params");
    codec found = {0};
    for (size_t i = 0; i < sizeof decoders / sizeof *decoders; i++) {
        if (strcmp(decoders[i].name, name) == 0) found.undo = decoders[i].undo;
    }
    if (!found.undo) Rf_error("there is no decoder for '%s'", name);
    for (int i = 0; i < MAX_PARAMS && i < Rf_length(params); i++) {
        double value = REAL(params)[i];
        if (value >= 0 && value <= UINT32_MAX) found.params[i] = (size_t)value;
    }
    return found;
}

/* Returns at most `capacity` decoded bytes, or a string that says what is wrong. */
SEXP undo_codec(SEXP bytes, SEXP description, SEXP capacity) {
    codec one = codec_from(description);
    input in = {RAW(bytes), XLENGTH(bytes)};
    output out = {.capacity = (size_t)Rf_asReal(capacity)};
    out.data = (uint8_t *)R_alloc(out.capacity + 1, 1);
    const char *fault = one.undo(in, one.params, &out);
    if (fault) return Rf_mkString(fault);
    SEXP decoded = Rf_allocVector(RAWSXP, out.size);
    if (out.size) memcpy(RAW(decoded), out.data, out.size);
    return decoded;
}

SEXP checksum(SEXP bytes) {
    input in = {RAW(bytes), XLENGTH(bytes)};
    return Rf_ScalarReal(crc32_of(in));
}
