/*
 * packer.c: cuts the output into pieces, and has each compressed into a member of its own.
 *
 * Compressing costs several times what printing does, so a statement that compresses gives its
 * helpers to this pipeline and prints on the main thread.  The first piece starts no thread.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/report.h"
#include "server/settings.h"
#include "server/threads.h"
#include "server/unload/packer.h"

/* Every member starts without history, so it has to be long to compress well. */
#define CHUNKS_PER_MEMBER 4

typedef struct member
{
    haul_buffer plain;
    haul_buffer packed;
    haul_error error;
} member;

struct haul_packer
{
    haul_statement *statement;
    haul_compression compression;
    size_t member_bytes;
    haul_packer_sink sink;
    void *self;

    haul_pipeline *pipeline;
    haul_thread_share share;
    member *filling; /* claimed, and not yet submitted */
    bool submitted_any;
    bool holds_byte;
    char
        held_byte; /* the last of the members so far, without which they are seen to be cut short */
    member members[HAUL_MAX_JOBS];
    haul_compressor *compressors[HAUL_MAX_HELPERS + 1];
};

/* Any thread. */
static void
compress_member(void *self, int job, int worker)
{
    haul_packer *packer = self;
    member *piece = &packer->members[job];
    haul_compressor **compressor = &packer->compressors[worker];

    piece->packed.length = 0;
    piece->error.kind = HAUL_ERROR_NONE;
    if (*compressor == NULL)
        *compressor = haul_compressor_create(packer->compression);
    if (*compressor == NULL)
        haul_fail_memory(&piece->error);
    else
        (void) haul_compress(*compressor, piece->plain.length > 0 ? piece->plain.data : "",
                             piece->plain.length, &piece->packed, &piece->error);
}

haul_packer *
haul_packer_create(haul_statement *statement, haul_packer_sink sink, void *self)
{
    haul_packer *packer = palloc0(sizeof(*packer));

    packer->statement = statement;
    packer->compression = statement->compression;
    packer->member_bytes = (size_t) haul_setting.chunk_bytes * CHUNKS_PER_MEMBER;
    packer->sink = sink;
    packer->self = self;
    packer->pipeline =
        haul_pipeline_create(&(haul_pipeline_owner){.self = packer, .work = compress_member});
    if (packer->pipeline == NULL)
        haul_raise_out_of_memory();
    return packer;
}

static void
pass_held_byte(haul_packer *packer)
{
    if (packer->holds_byte)
        packer->sink(packer->self, &packer->held_byte, 1);
    packer->holds_byte = false;
}

/* Passes on the oldest member if it is finished, and returns what the pipeline said. */
static int
collect_member(haul_packer *packer, bool willing)
{
    int job = haul_pipeline_collect(packer->pipeline, willing);

    CHECK_FOR_INTERRUPTS();
    if (job >= 0)
    {
        member *piece = &packer->members[job];

        if (piece->error.kind != HAUL_ERROR_NONE)
            haul_raise(&piece->error);
        pass_held_byte(packer);
        packer->sink(packer->self, piece->packed.data, piece->packed.length - 1);
        packer->held_byte = piece->packed.data[piece->packed.length - 1];
        packer->holds_byte = true;
        haul_pipeline_release(packer->pipeline);
    }
    return job;
}

static void
claim_member(haul_packer *packer)
{
    int job;

    while (collect_member(packer, false) >= 0)
        continue;
    while ((job = haul_pipeline_claim(packer->pipeline)) == HAUL_NO_JOB)
        (void) collect_member(packer, true);
    packer->filling = &packer->members[job];
    packer->filling->plain.length = 0;
}

static void
submit_member(haul_packer *packer)
{
    haul_pipeline_submit(packer->pipeline);
    packer->filling = NULL;
    packer->submitted_any = true;
}

void
haul_packer_write(haul_packer *packer, const char *data, size_t length)
{
    while (length > 0)
    {
        size_t taken;

        if (packer->filling == NULL)
            claim_member(packer);
        taken = Min(length, packer->member_bytes - packer->filling->plain.length);
        if (!haul_buffer_append(&packer->filling->plain, data, taken))
            haul_raise_out_of_memory();
        data += taken;
        length -= taken;
        if (packer->filling->plain.length == packer->member_bytes)
        {
            submit_member(packer);
            haul_threads_adjust(&packer->share, packer->pipeline, &packer->statement->tally);
        }
    }
}

void
haul_packer_finish(haul_packer *packer)
{
    if (packer->filling == NULL && !packer->submitted_any)
        claim_member(packer);
    if (packer->filling != NULL)
        submit_member(packer);
    while (collect_member(packer, true) != HAUL_NO_JOB)
        continue;
    pass_held_byte(packer);
    haul_packer_clean_up(packer);
}

void
haul_packer_clean_up(haul_packer *packer)
{
    if (packer->pipeline == NULL)
        return;
    haul_pipeline_destroy(packer->pipeline);
    packer->pipeline = NULL;
    haul_threads_leave(&packer->share);
    for (size_t i = 0; i < lengthof(packer->members); i++)
    {
        haul_buffer_free(&packer->members[i].plain);
        haul_buffer_free(&packer->members[i].packed);
    }
    for (size_t i = 0; i < lengthof(packer->compressors); i++)
        if (packer->compressors[i] != NULL)
            haul_compressor_free(packer->compressors[i]);
}
