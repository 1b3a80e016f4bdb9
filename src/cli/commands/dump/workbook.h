/*
 * workbook.h: the format xlsx, which writes a table as a workbook of one sheet.
 */
#ifndef HAUL_DUMP_WORKBOOK_H
#define HAUL_DUMP_WORKBOOK_H

#include "core/base.h"

extern const haul_format haul_workbook_format;

#endif
