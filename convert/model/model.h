/*
 * model: what was mapped where, at the time of the record being read.
 * It turns a run-time address into a location: a binary and a place in it, which means the same
 * in every process and at every time. Locations are numbered from 0, and named later, once each.
 */
#ifndef CONVERT_MODEL_MODEL_H
#define CONVERT_MODEL_MODEL_H

#include "convert/core/stage.h"
#include "convert/model/code_windows.h"
#include "convert/model/finder.h"
#include "convert/model/given.h"
#include "convert/model/interpreted.h"
#include "convert/model/jit.h"
#include "convert/model/kernel_names.h"
#include "convert/model/service.h"
#include "libutil/perf/tasks.h"

struct location {
	struct binary *binary;
	uint64_t offset;  /* In the file; for what has no file, the run-time address. */
	uint32_t jit_tag; /* In a file, the choice among folded functions; see build_names.h. */
};

/* The user data of each process. */
struct process_state {
	struct jit_map *jit; /* NULL until it is needed. */
	uint64_t layout; /* The same only in processes whose mappings are the same; 0 with none. */
	enum runtime runtime;
	uint64_t evaluator; /* The address of CPython's, if the recorder saw one. */
	bool is_python_unsupported;
	bool has_supplied_mappings;
	uint64_t ended_at;
	struct service_name service;
};

struct model {
	const struct recording *recording;
	struct binaries binaries;
	struct finder finder;
	struct tasks tasks;
	struct jits jits;
	struct code_windows code_windows;
	struct given given;
	struct interpreted interpreted;
	struct kernel_names kernel_names;
	/* In these and in a process's maps, an owner is a binary, and value + address an offset. */
	struct range_map kernel_maps;
	struct kernel_anchor kernel_anchor;
	uint32_t kernel_mapping_count;
	struct binary *kernel;
	struct binary *unknown;
	struct table locations;
	uint64_t layout_count;
};

/* Call model_deinit() whatever the result, and before the catalog ends. */
MUST_CHECK struct error *model_init(struct model *model, const struct recording *recording,
				    struct catalog *catalog);
void model_deinit(struct model *model);

/* Returns the binary that was mapped; NULL for a guest's, and for a process's during a gap. */
struct binary *model_map(struct model *model, const struct mmap_record *mmap, uint64_t time);
/* Takes in any record but a sample or a mapping. False if it is malformed. */
bool model_apply(struct model *model, const struct record *record);

static inline struct process_state *process_state(struct process *process)
{
	return (struct process_state *)(void *)process->user_data;
}

/* The process's JIT map, made on first use. */
NEVER_NULL struct jit_map *model_jit_map(struct model *model, struct process *process);

/* Notes a sample of a process, which tells how much a runtime's missing names matter. */
static inline void model_count_runtime(struct model *model, struct process *process)
{
	if (process_state(process)->runtime)
		model_jit_map(model, process)->samples++;
}

/* The mapping that holds an address of the space that `cpumode` names, or NULL. */
static inline const struct range *model_mapping(struct model *model, struct process *process,
						uint16_t cpumode, uint64_t address)
{
	if (cpumode == PERF_RECORD_MISC_USER)
		return range_map_find(&process->maps, address);
	return cpumode == PERF_RECORD_MISC_KERNEL ? range_map_find(&model->kernel_maps, address) :
						    NULL;
}

/* As finder_build_id(), and for a kernel of which the input has none, that of --vmlinux. */
const struct build_id *model_build_id(struct model *model, struct binary *binary);

struct binary *model_unmapped_binary(struct model *model, uint16_t cpumode);

static inline struct location model_locate(struct model *model, struct process *process,
					   uint16_t cpumode, uint64_t address, uint64_t time)
{
	const struct range *mapping = model_mapping(model, process, cpumode, address);
	if (!mapping)
		return (struct location){ model_unmapped_binary(model, cpumode), address, 0 };
	struct location location = { mapping->owner, address + mapping->value, 0 };
	location.binary->is_hit = true;
	if (location.binary->kind == BINARY_ANONYMOUS)
		location.jit_tag =
			jits_tag(&model->jits, model_jit_map(model, process), address, time);
	return location;
}

/* Gives it these names. A place in a file stays where it is, as the file may name it too. */
static inline void location_give(struct location *location, struct given *given,
				 struct given_frames frames)
{
	uint64_t offset = location->offset;
	location->jit_tag = given_tag(given, frames, &offset);
	if (location->binary->kind != BINARY_FILE)
		location->offset = offset;
}

/* Its key in `model->locations`. */
static inline struct key location_key(struct location location)
{
	return key_pair((uint64_t)location.jit_tag << 32 | location.binary->index, location.offset);
}

static inline uint32_t model_location_id(struct model *model, struct location location)
{
	return table_intern(&model->locations, location_key(location));
}

/* A location that stands for all of a binary. */
static inline struct location whole_of(struct binary *binary)
{
	return (struct location){ binary, UINT64_MAX, 0 };
}

static inline uint32_t model_whole_binary(struct model *model, struct binary *binary)
{
	if (!binary->whole_location)
		binary->whole_location = model_location_id(model, whole_of(binary)) + 1;
	return binary->whole_location - 1;
}

static inline struct location model_location_of_key(const struct model *model, struct key key)
{
	return (struct location){ model->binaries.list.items[(uint32_t)key.high], key.low,
				  (uint32_t)(key.high >> 32) };
}

static inline struct location model_location(const struct model *model, uint32_t id)
{
	return model_location_of_key(model, *table_key(&model->locations, id));
}

struct comm_text {
	char text[COMM_SIZE];
};

/* The thread's name, or what perf calls a thread that has none. */
struct comm_text thread_comm(const struct thread *thread);
/* That of its process's first thread, if that is known. */
struct comm_text thread_process_comm(const struct model *model, const struct thread *thread);

#endif
