/*
 * transcode.h: converts between a text file's character encoding and UTF-8.
 */
#ifndef HAUL_INPUT_TRANSCODE_H
#define HAUL_INPUT_TRANSCODE_H

#include "cli/input/charset.h"
#include "core/io/source.h"

/*
 * A byte that means nothing in the file's encoding is decoded as this byte, which UTF-8 never has,
 * and two hexadecimal digits.  Its row is then a bad one, and can still be saved as it was.
 */
#define HAUL_UNDECODED '\xFF'

/*
 * A source of `encoded` in UTF-8, without the byte-order mark; NULL when memory runs out.  If the
 * charset is open and the text proves to be Windows-1252, the reading thread sets *is_western.
 */
haul_source *haul_decode(haul_source *encoded, const haul_charset *charset,
                         _Atomic bool *is_western);

/*
 * Appends UTF-8 text of whole characters to `out` in the charset, which undoes haul_decode().  Any
 * thread; false when memory runs out.
 */
bool haul_encode(const haul_charset *charset, const char *data, size_t length, haul_buffer *out);

#endif
