/*
 * plugins.h: where the command finds format plug-ins.
 */
#ifndef HAUL_PLUGINS_H
#define HAUL_PLUGINS_H

/* The folder of the plug-ins' NAME.so files, which may not exist.  Only for the main thread. */
const char *haul_plugin_folder(void);

#endif
