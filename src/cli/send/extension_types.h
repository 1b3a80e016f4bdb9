/*
 * extension_types.h: decides which extensions' types the command may convert for this server.
 */
#ifndef HAUL_SEND_EXTENSION_TYPES_H
#define HAUL_SEND_EXTENSION_TYPES_H

#include "cli/send/send.h"

/*
 * Compares the converter of each extension's type in the destination with the type's own functions,
 * and sets settings->verified_types.  A transaction must be open, and stays usable.
 */
void haul_verify_extension_types(haul_send_settings *settings, PGconn *connection);

/* The type whose converter may be used for a column of the destination, or HAUL_TYPE_OTHER. */
haul_type haul_converted_type(const haul_send_settings *settings, size_t column);

#endif
