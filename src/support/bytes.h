/*
 * bytes.h: see the header that it includes.
 */
#include "core/base.h"
