/*
 * formats.h: the formats that this server has.
 */
#ifndef HAUL_FORMATS_H
#define HAUL_FORMATS_H

/* The only folder that plug-ins are loaded from.  No setting moves it. */
const char *haul_plugin_folder(void);

/* Every format's name, with commas between, in the current memory context. */
char *haul_format_names(void);

#endif
