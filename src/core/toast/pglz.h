/*
 * pglz.h: an encoder and a decoder of the server's pglz format that are safe on any thread.
 *
 * The format is a series of groups.  A group is a control byte and up to eight items, the first of
 * which has the control byte's lowest bit.  A clear bit stands for a literal byte.  A set bit
 * stands for a match, which repeats `length` bytes from `offset` bytes back:
 *
 *     oooo llll  oooooooo              length 3 to 17: llll is length - 3
 *     oooo 1111  oooooooo  llllllll    length 18 to 273: the third byte is length - 18
 *
 * Every input and every output must be followed by padding.
 */
#ifndef HAUL_TOAST_PGLZ_H
#define HAUL_TOAST_PGLZ_H

#include "core/base.h"

#define HAUL_PGLZ_GROUP 8
#define HAUL_PGLZ_SHORTEST 3
#define HAUL_PGLZ_EXTENDED 18 /* the shortest match that takes a third byte */
#define HAUL_PGLZ_LONGEST 273

/* One thread's tables.  They start zeroed, and no value's result depends on an earlier value. */
typedef struct haul_pglz_encoder haul_pglz_encoder;
size_t haul_pglz_encoder_size(void);

/*
 * Compresses up to a gigabyte into `to`, which has room for `length` bytes, and returns the length
 * of the result.  Returns 0 for data that pglz_compress() gives up on under its default strategy.
 */
size_t haul_pglz_encode(haul_pglz_encoder *encoder, const char *data, size_t length, char *to);

/* Decompresses into exactly `raw_length` bytes.  Returns false unless the input is just that. */
bool haul_pglz_decode(const char *data, size_t length, char *to, size_t raw_length);

#endif
