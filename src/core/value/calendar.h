/*
 * calendar.h: see the header that it includes.
 */
#include "support/calendar.h"
