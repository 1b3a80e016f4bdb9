/*
 * formats.h: the formats that this server has.
 */
#ifndef HAUL_SERVER_RUNTIME_FORMATS_H
#define HAUL_SERVER_RUNTIME_FORMATS_H

#include "pg_haul/format.h"

/* The only folder that plug-ins are loaded from.  No setting moves it. */
const char *haul_server_plugin_folder(void);

/* Every format's name, with commas between, in the current memory context. */
char *haul_format_names(void);

/* For haul_stream.interrupted: whether a cancel or a termination is pending. */
bool haul_stream_interrupted(haul_stream *stream);

#endif
