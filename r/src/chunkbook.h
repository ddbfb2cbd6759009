/* What R calls, and what those functions share. */
#ifndef CHUNKBOOK_H
#define CHUNKBOOK_H

#define R_NO_REMAP
#include <Rinternals.h>

#include "codecs.h"

typedef struct {
    decoder *undo;
    size_t params[MAX_PARAMS];
} codec;

SEXP list_item(SEXP list, const char *name);
codec codec_from(SEXP description);

SEXP as_numbers(SEXP bytes, SEXP kind, SEXP width, SEXP is_swapped);
SEXP checksum(SEXP bytes);
SEXP gather(SEXP tasks, SEXP threads);
SEXP undo_codec(SEXP bytes, SEXP description, SEXP capacity);

#endif
