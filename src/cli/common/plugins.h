/*
 * plugins.h: where the command finds format plug-ins.
 */
#ifndef HAUL_PLUGINS_H
#define HAUL_PLUGINS_H

/* The folder that holds NAME.so.  It may not exist.  Main thread. */
const char *haul_plugin_folder(void);

#endif
