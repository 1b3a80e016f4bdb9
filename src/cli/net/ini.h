/*
 * ini.h: looks up settings in the text of one of AWS's profile files.
 */
#ifndef HAUL_NET_INI_H
#define HAUL_NET_INI_H

#include "core/base.h"

/*
 * Returns the last value of a key within a section, as a part of `text` with its *length; or NULL.
 * With a `parent`, the key is one of the indented lines beneath "PARENT =".
 */
const char *haul_ini_find(const char *text, const char *section, const char *parent,
                          const char *key, size_t *length);

#endif
