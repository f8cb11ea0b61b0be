#include "record/output/packers.h"

#include "record/output/stream.h"

/* One thread packs about four times the stack copies that so many CPUs take by default. */
#define CPUS_A_THREAD 64
#define BLOCKS_A_THREAD 4

/* The samples of one block. */
struct load {
	struct job job;
	VECTOR(struct lent_sample) samples;
	size_t size; /* Of their records, once the copies are trimmed. */
	struct sample_block block;
};

struct packers {
	struct round_builder *rounds;
	struct job_queue queue;
	size_t thread_count;
	struct stack_delta *deltas; /* By worker. */
	struct load *loads; /* Used in turn; the one after the last queued is being filled. */
	size_t load_count;
	uint64_t queued, taken;
};

static void pack(void *context, struct job *job, size_t worker)
{
	struct stack_delta *delta = &((struct packers *)context)->deltas[worker];
	struct load *load = CONTAINER_OF(job, struct load, job);
	load->block.sample_count = 0;
	VECTOR_FOR_EACH (sample, &load->samples) {
		stack_delta_put_sample(delta, sample->record, &sample->copy, false);
		load->block.sample_count += sample->is_counted;
	}
	load->block.flags = stack_delta_take(delta, &load->block.body);
}

struct packers *packers_create(struct round_builder *rounds, size_t cpu_count)
{
	if (cpu_count < CPUS_A_THREAD)
		return NULL;
	struct packers *packers = must_calloc(1, sizeof(*packers));
	packers->rounds = rounds;
	packers->thread_count = cpu_count / CPUS_A_THREAD;
	packers->deltas = must_calloc(1 + packers->thread_count, sizeof(*packers->deltas));
	packers->load_count = BLOCKS_A_THREAD * packers->thread_count;
	packers->loads = must_calloc(packers->load_count, sizeof(*packers->loads));
	job_queue_init(&packers->queue, (struct job_steps){ .work = pack }, packers);
	return packers;
}

void packers_destroy(struct packers *packers)
{
	if (!packers)
		return;
	job_queue_deinit(&packers->queue);
	for (size_t i = 0; i <= packers->thread_count; i++)
		stack_delta_deinit(&packers->deltas[i]);
	for (size_t i = 0; i < packers->load_count; i++) {
		VECTOR_FREE(&packers->loads[i].samples);
		buffer_deinit(&packers->loads[i].block.body);
	}
	free(packers->deltas);
	free(packers->loads);
	free(packers);
}

static struct load *open_load(const struct packers *packers)
{
	return &packers->loads[packers->queued % packers->load_count];
}

static void take_oldest(struct packers *packers)
{
	struct load *load = CONTAINER_OF(job_queue_take(&packers->queue), struct load, job);
	round_builder_put_block(packers->rounds, &load->block);
	load->samples.count = load->size = 0;
	packers->taken++;
}

void packers_lend(struct packers *packers, const struct lent_sample *sample)
{
	struct load *load = open_load(packers);
	VECTOR_PUSH(&load->samples, *sample);
	load->size += stack_delta_sample_size(sample->record, &sample->copy, false);
	if (!body_is_full(load->size))
		return;
	/* If no thread can be made, we do the work as we take it back. */
	if (!packers->queued++)
		job_queue_start(&packers->queue, packers->thread_count);
	job_queue_add(&packers->queue, &load->job, true);
	if (packers->queued - packers->taken == packers->load_count)
		take_oldest(packers);
}

void packers_settle(struct packers *packers)
{
	/* Less than a block joins the other samples, so a quiet machine writes no small blocks. */
	struct load *rest = open_load(packers);
	VECTOR_FOR_EACH (sample, &rest->samples) {
		stack_delta_put_sample(round_builder_samples(packers->rounds), sample->record,
				       &sample->copy, false);
		packers->rounds->round->sample_count += sample->is_counted;
	}
	rest->samples.count = rest->size = 0;
	while (packers->taken < packers->queued)
		take_oldest(packers);
}
