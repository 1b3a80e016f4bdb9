/*
 * formats.h: the formats that this server has.
 */
#ifndef HAUL_FORMATS_H
#define HAUL_FORMATS_H

#include "pg_haul/format.h"

/* The only folder that plug-ins are loaded from.  No setting moves it. */
const char *haul_plugin_folder(void);

/* Every format's name, with commas between, in the current memory context. */
char *haul_format_names(void);

/*
 * A format's error in the database's encoding, for haul_raise().  One of HAUL_FORMAT_UTF8 quotes
 * names and input in UTF-8; what cannot be converted becomes question marks.
 */
const haul_error *haul_format_error(const haul_format *format, const haul_error *error);

/* For haul_stream.interrupted. */
bool haul_stream_interrupted(haul_stream *stream);

#endif
