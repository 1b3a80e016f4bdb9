/*
 * stage.h: the merge behind its earlier interface, until the load calls merge.h.
 */
#ifndef HAUL_STAGE_H
#define HAUL_STAGE_H

#include "cli/merge/stage_table.h"
#include "cli/send/send_plan.h"

#define HAUL_STAGE_TABLE "pg_temp.pg_haul_stage"
#define HAUL_STAGE_PLACE "pg_haul_position"
#define HAUL_STAGE_ABSENT "pg_haul_absent"
#define HAUL_STAGE_SAVED "pg_haul_original"
#define haul_stage_place(parcel, line) ((int64_t) ((uint64_t) (parcel) << 32 | (line)))

typedef struct haul_stage haul_stage;

haul_stage *haul_stage_create(haul_load *load);
void haul_stage_begin(haul_stage *stage);
const bool *haul_stage_key(const haul_stage *stage);
void haul_stage_admit(haul_stage *stage, const haul_feed *feed);
void haul_stage_note(haul_stage *stage, const haul_origin *origin, uint64_t lines_before);
void haul_stage_merge(haul_stage *stage);
void haul_replace_begin(haul_load *load);

#endif
