/*
 * design.h: a table that is designed to hold some files.
 */
#ifndef HAUL_SNIFF_DESIGN_H
#define HAUL_SNIFF_DESIGN_H

#include "cli/detect/names.h"

struct haul_design
{
    haul_pool pool;
    const haul_file_options *options;
    haul_findings **files; /* each is NULL once haul_design_open() has given it away */
    size_t file_count;

    haul_column *columns; /* type_name is the SQL; type is only right for those inferred */
    haul_tally *tallies;
    bool *chosen;    /* by --type */
    bool *described; /* by a file's own schema, which other values may yet widen */
    size_t count;

    const char **notes;
    size_t note_count;
};

/* Sets the types that --type names.  types.c */
bool haul_apply_types(haul_design *design, haul_problem *problem);

/* Sets the other columns' types from their tallies.  types.c */
bool haul_infer_types(haul_design *design, haul_problem *problem);

#endif
