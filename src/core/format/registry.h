/*
 * registry.h: finds formats by name: the built-in ones, then the plug-ins in one folder.
 *
 * Main thread only.  A plug-in that has been loaded stays loaded.  folder may be NULL, or not
 * exist; then there are no plug-ins.
 */
#ifndef HAUL_REGISTRY_H
#define HAUL_REGISTRY_H

#include "core/base.h"

/* The plug-ins' folder, within the server's pkglibdir. */
#define HAUL_PLUGIN_FOLDER "pg_haul"

/* Room for any format's name and its NUL. */
#define HAUL_FORMAT_NAME_SIZE 64

/* The built-in format of that name (text, csv or binary), or NULL. */
const haul_format *haul_format_builtin(const char *name);

/* Whether there is a format of that name, valid or not.  Loads nothing. */
bool haul_format_exists(const char *folder, const char *name);

/* The format of that name, or NULL with an error if there is none or its plug-in is not valid. */
const haul_format *haul_format_load(const char *folder, const char *name, haul_error *error);

/*
 * Replaces name, empty at first, with the next format's: the built-in ones, then the plug-ins in
 * alphabetical order.  Returns false after the last.  Loads nothing.
 */
bool haul_format_next(const char *folder, char name[HAUL_FORMAT_NAME_SIZE]);

/*
 * The first format that lists the suffix of path[0, length), or that recognises an input which
 * starts with data; or NULL.  These load plug-ins, and pass over those that are not valid.
 */
const haul_format *haul_format_of_path(const char *folder, const char *path, size_t length);
const haul_format *haul_format_of_content(const char *folder, const char *data, size_t length);

/* Whether a list of names such as haul_format.read_options, which may be NULL, has this one. */
bool haul_names_include(const char *const *names, const char *name);

#endif
