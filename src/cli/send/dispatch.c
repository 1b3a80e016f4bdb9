/*
 * dispatch.c: reads chunks, has helpers pack them, and deals the parcels out in order.
 *
 * Memory is the pipeline's ring of parcels and what the lanes hold, whatever the input's size.
 */
#include "cli/send/dispatch.h"

#include "cli/send/connection_pool.h"
#include "cli/merge/stage.h"
#include "cli/commands/load/transaction.h"
#include "cli/common/progress.h"
#include "core/cpus.h"
#include "core/pipeline/pipeline.h"

#include <stdlib.h>

/* A chunk and its wire form stay in the second-level cache. */
#define CHUNK_BYTES ((size_t) 256 << 10)

/* A format that fetches chooses its own chunks.  The memory of a larger one is not kept. */
#define KEPT_BYTES ((size_t) 4 << 20)

/* More helpers than this would only wait for the one thread that reads. */
#define MOST_HELPERS 6

typedef struct pump
{
    haul_load *load;
    haul_feed *feed;
    size_t file;
    uint64_t loaded; /* the line up to which an earlier run came */
    uint64_t lines;  /* of the file, before the next parcel to be dealt */

    haul_chunker chunker;
    haul_pipeline *pipeline;
    bool planned;
    bool exhausted;
    size_t in_ring;
    haul_error failure; /* why the input broke off, if its kind is set */
    bool too_long;      /* it was a row past the limit */
    haul_packer packers[MOST_HELPERS + 1];
} pump;

/* Kept from one input to the next, since lanes swap theirs for these. */
static haul_parcel parcels[HAUL_MAX_JOBS];

static void
pack(void *self, int job, int worker)
{
    pump *state = self;

    haul_parcel_pack(&parcels[job], state->feed, &state->packers[worker]);
}

static void
fetch(pump *state, haul_piece *piece)
{
    const haul_input *input = state->feed->input;
    bool fetched;

    haul_buffer_reset(&piece->buffer, KEPT_BYTES);
    fetched =
        input->reader->fetch(input->state, input->stream, &piece->buffer, &state->chunker.error);
    piece->chunk = (haul_chunk){
        .data = piece->buffer.data, .length = piece->buffer.length, .first = !state->planned};
    piece->ending = !fetched                    ? HAUL_ENDING_UNREADABLE
                    : piece->buffer.length == 0 ? HAUL_ENDING_INPUT
                                                : HAUL_ENDING_NONE;
}

/* Puts one more chunk in the ring, unless it is full or the input has to be waited for. */
static bool
refill(pump *state)
{
    int job = state->exhausted ? HAUL_NO_JOB : haul_pipeline_claim(state->pipeline);
    haul_piece *piece;

    if (job == HAUL_NO_JOB)
        return false;
    piece = &parcels[job].piece;
    haul_progress_activity("reading");
    if (state->feed->input->reader->fetch != NULL)
        fetch(state, piece);
    else if (!haul_chunker_next(&state->chunker, piece, state->in_ring == 0))
        return false;

    state->exhausted = piece->ending != HAUL_ENDING_NONE;
    if (state->exhausted && piece->ending != HAUL_ENDING_INPUT)
    {
        state->failure = state->chunker.error;
        state->too_long = piece->chunk.length > state->chunker.longest_row;
        return false;
    }
    if (!state->planned)
    {
        size_t helpers = haul_min((size_t) haul_cpu_count() - 1, MOST_HELPERS);

        haul_feed_plan(state->feed, state->chunker.preamble.newline);
        haul_pipeline_set_helpers(state->pipeline, state->exhausted ? 0 : (int) helpers);
        state->planned = true;
    }
    parcels[job].number = state->load->parcels++;
    haul_pipeline_submit(state->pipeline);
    state->in_ring++;
    return true;
}

/* After the rows before it, one of which may turn out to be the first fault. */
static _Noreturn void
die_broken(const pump *state, const haul_error *error, uint64_t line)
{
    haul_fault fault = {.origin = state->feed->origin, .line = line};
    const char *hint = error->hint;

    haul_crew_each(state->load->crew, haul_lane_abandon);
    if (error->kind != HAUL_ERROR_DATA)
        haul_die_of(error, fault.origin->name);
    if (*hint == '\0' && state->too_long)
        hint = "Look there for a quote that is never closed, or raise --max-row-size.";
    fault.message = haul_string("%s%s%s", error->message, *hint != '\0' ? "\nhint: " : "", hint);
    haul_die_at(HAUL_EXIT_DATA, &fault);
}

static void
deal_rows(pump *state, haul_parcel *parcel)
{
    haul_load *load = state->load;
    uint64_t step = (uint64_t) load->request.commit_every;
    size_t count = parcel->row_count;

    for (size_t from = haul_parcel_row_at(parcel, state->loaded + 1), to; from < count; from = to)
    {
        if (step > 0 && load->rows_uncommitted == step)
            haul_transaction_step(load, state->feed, state->file,
                                  haul_parcel_line(parcel, from) - 1);
        to = step > 0 ? haul_min(count, from + step - load->rows_uncommitted) : count;
        load->rows_uncommitted += to - from;
        load->tally.read += to - from;
        parcel->from = from;
        parcel->to = to;
        haul_progress_activity("sending");
        haul_crew_deal(load->crew, state->feed, parcel);
    }
}

static void
show_progress(const pump *state)
{
    uint64_t done = 0;
    uint64_t total = 0;
    const haul_load *load = state->load;

    if (!state->feed->is_remote)
        haul_input_progress(state->feed->input, &done, &total);
    haul_progress_update(load->tally.read, load->tally.bytes,
                         total > 0 && load->input_bytes > 0
                             ? (double) (load->input_bytes_done + done) / (double) load->input_bytes
                             : -1);
}

static void
deal(pump *state, haul_parcel *parcel)
{
    haul_load *load = state->load;
    haul_error error = parcel->error;
    uint64_t broken_line;

    parcel->lines_before = state->lines;
    broken_line = haul_parcel_line(parcel, parcel->row_count);
    state->lines += parcel->lines;
    load->tally.bytes += parcel->piece.chunk.length;
    if (load->stage != NULL)
        haul_stage_note(load->stage, state->feed->origin, parcel->lines_before);

    deal_rows(state, parcel);
    if (error.kind != HAUL_ERROR_NONE)
        die_broken(state, &error, broken_line);
    show_progress(state);
}

uint64_t
haul_pump(haul_feed *feed, size_t file, uint64_t loaded)
{
    const haul_input *input = feed->input;
    pump state = {.load = feed->load,
                  .feed = feed,
                  .file = file,
                  .loaded = loaded,
                  .lines = input->lines_before,
                  .chunker = {.source = input->source,
                              .reader = input->reader,
                              .state = input->state,
                              .chunk_bytes = CHUNK_BYTES,
                              .longest_row = input->longest_row}};

    haul_progress_phase("reading");
    state.pipeline = haul_need(haul_pipeline_create(&(haul_pipeline_owner){&state, pack, NULL}));
    while (!state.exhausted || state.in_ring > 0)
    {
        int job;

        while (refill(&state))
            continue;
        job = haul_pipeline_collect(state.pipeline, true);
        if (job < 0)
            continue;
        deal(&state, &parcels[job]);
        haul_pipeline_release(state.pipeline);
        state.in_ring--;
    }
    if (state.failure.kind != HAUL_ERROR_NONE)
        die_broken(&state, &state.failure, state.lines + 1);
    haul_progress_phase("storing");
    haul_crew_each(state.load->crew, haul_lane_drain);

    haul_pipeline_destroy(state.pipeline);
    haul_chunker_free(&state.chunker);
    for (size_t i = 0; i < haul_lengthof(state.packers); i++)
        haul_packer_free(&state.packers[i]);
    return state.lines;
}
