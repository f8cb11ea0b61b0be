#include "convert/input/operf/plan.h"

#include "libutil/range_map.h"

#define NO_ITEM UINT32_MAX
#define MAX_ITEMS (4 * MIB)
#define MAX_ITEM_BYTES (512 * MIB)
#define MAX_ANCESTORS 64

/* What a process ran from its fork or an exec up to its next exec. */
struct image {
	struct process *process;
	struct image *previous; /* The process's own, or its parent's at the fork. */
	struct image *next;
	uint32_t exec; /* The item that starts it; NO_ITEM for a process's first. */
	struct range_map first_mappings; /* The earliest item for each address. */
};

struct item_list {
	uint32_t first, last;
};

struct process {
	struct image first_image;
	struct image *image;		 /* The latest that has been learnt, or put. */
	struct process *predecessor;	 /* With the same pid. */
	struct range_map first_mappings; /* Of all its images. */
	struct item_list pending, exits;
	uint32_t pid;
	uint32_t fork, first_comm;
	uint64_t exit_time; /* Or UINT64_MAX. */
	bool is_introduced;
};

/* A FORK, COMM, MMAP or EXIT. A FORK belongs to the parent. */
struct item {
	uint64_t ordinal;    /* Among all records. */
	struct image *image; /* NULL for the kernel's mappings. */
	struct process *child;
	uint32_t offset;
	uint32_t next; /* In its list. */
	bool is_put;
};

struct operf_plan {
	const struct event_table *events;
	struct buffer bytes;
	VECTOR(struct item) items;
	VECTOR(struct process *) processes;
	struct table by_pid;
	struct table threads; /* The first item of each, by tid. */
	struct table copies;  /* Only keys: the inherited mappings that were put again. */
	uint64_t ordinal;
	uint32_t next_item;
	bool has_kernel;
	bool marks_execs;
	struct buffer *out;
};

struct operf_plan *operf_plan_create(const struct event_table *events)
{
	struct operf_plan *plan = must_calloc(1, sizeof(*plan));
	plan->events = events;
	table_init(&plan->by_pid, sizeof(struct process *));
	table_init(&plan->threads, sizeof(uint32_t));
	table_init(&plan->copies, 0);
	return plan;
}

static void process_destroy(struct process *process)
{
	range_map_clear(&process->first_mappings);
	range_map_clear(&process->first_image.first_mappings);
	for (struct image *image = process->first_image.next, *next; image; image = next) {
		next = image->next;
		range_map_clear(&image->first_mappings);
		free(image);
	}
	free(process);
}

void operf_plan_destroy(struct operf_plan *plan)
{
	VECTOR_FOR_EACH (process, &plan->processes)
		process_destroy(*process);
	VECTOR_FREE(&plan->processes);
	VECTOR_FREE(&plan->items);
	buffer_deinit(&plan->bytes);
	table_deinit(&plan->by_pid);
	table_deinit(&plan->threads);
	table_deinit(&plan->copies);
	free(plan);
}

static struct process *start_process(struct operf_plan *plan, uint32_t pid)
{
	struct process *process = must_calloc(1, sizeof(*process));
	*process = (struct process){
		.first_image = { .process = process, .exec = NO_ITEM },
		.image = &process->first_image,
		.predecessor = table_pointer(&plan->by_pid, key_number(pid)),
		.pending.first = NO_ITEM,
		.exits.first = NO_ITEM,
		.pid = pid,
		.fork = NO_ITEM,
		.first_comm = NO_ITEM,
		.exit_time = UINT64_MAX,
	};
	VECTOR_PUSH(&plan->processes, process);
	table_set_pointer(&plan->by_pid, key_number(pid), process);
	return process;
}

static struct process *ensure_process(struct operf_plan *plan, uint32_t pid)
{
	struct process *process = table_pointer(&plan->by_pid, key_number(pid));
	return process ? process : start_process(plan, pid);
}

/* The caller appends the record to `plan->bytes` next. */
static uint32_t add_item(struct operf_plan *plan, struct image *image, struct item_list *list)
{
	const uint32_t index = (uint32_t)plan->items.count;
	VECTOR_PUSH(&plan->items, (struct item){ .ordinal = plan->ordinal,
						 .image = image,
						 .offset = (uint32_t)plan->bytes.size,
						 .next = NO_ITEM });
	if (list) {
		*(list->first == NO_ITEM ? &list->first : &plan->items.items[list->last].next) =
			index;
		list->last = index;
	}
	return index;
}

static const struct sample_layout *layout_of(const struct operf_plan *plan)
{
	return &plan->events->list.items[0]->layout;
}

static void learn_mapping(struct operf_plan *plan, struct mmap_record mmap)
{
	CLEANUP(freep) char *module = NULL;
	if (mmap.cpumode == PERF_RECORD_MISC_KERNEL) {
		/* The kernel comes first, under a name that tells where operf found its bounds. */
		if (plan->has_kernel && !strchr(mmap.path, '/') && *mmap.path != '[')
			mmap.path = module = must_format("[%s]", mmap.path);
		if (!plan->has_kernel) {
			mmap.path = KERNEL_NAME "_stext";
			mmap.offset = mmap.start;
		}
		plan->has_kernel = true;
		mmap.pid = NO_TASK;
		add_item(plan, NULL, NULL);
	} else {
		struct process *process = ensure_process(plan, mmap.pid);
		add_item(plan, process->image, &process->pending);
	}
	mmap_record_put(&plan->bytes, &mmap, layout_of(plan), &(struct sample_id){ 0 });
}

static void learn_thread(struct operf_plan *plan, uint32_t tid, uint32_t item)
{
	if (!table_find(&plan->threads, key_number(tid)))
		*(uint32_t *)table_ensure(&plan->threads, key_number(tid)) = item;
}

static void learn_comm(struct operf_plan *plan, struct comm_record comm)
{
	struct process *process = ensure_process(plan, comm.pid);
	const uint32_t index = (uint32_t)plan->items.count;
	/* Before Linux 3.16, an exec looks like any other change of name. */
	plan->marks_execs |= comm.is_exec;
	if (comm.is_exec || (!plan->marks_execs && comm.pid == comm.tid)) {
		struct image *image = must_calloc(1, sizeof(*image));
		*image = (struct image){ .process = process,
					 .previous = process->image,
					 .exec = index };
		process->image = process->image->next = image;
	}
	if (comm.pid == comm.tid)
		process->first_comm = MIN(process->first_comm, index);
	else
		learn_thread(plan, comm.tid, index);
	add_item(plan, process->image, &process->pending);
	comm.is_exec = false;
	comm_record_put(&plan->bytes, &comm, layout_of(plan), &(struct sample_id){ 0 });
}

/* Only FORK and EXIT have a time. It tells a pid that is used again from a late FORK. */
static uint64_t task_time(struct span record)
{
	struct cursor c = record_body(record);
	cursor_skip(&c, 4 * sizeof(uint32_t));
	return cursor_u64(&c);
}

static void learn_fork(struct operf_plan *plan, const struct task_record *task, struct span record)
{
	struct process *parent = ensure_process(plan, task->parent_pid);
	const uint32_t index = add_item(plan, parent->image, &parent->pending);
	buffer_put_span(&plan->bytes, record);
	if (task->pid == task->parent_pid) {
		learn_thread(plan, task->tid, index);
		return;
	}
	struct process *child = ensure_process(plan, task->pid);
	if (child->fork != NO_ITEM || child->exit_time < task_time(record))
		child = start_process(plan, task->pid);
	child->fork = index;
	child->first_image.previous = parent->image;
	plan->items.items[index].child = child;
}

static void learn_exit(struct operf_plan *plan, const struct task_record *task, struct span record)
{
	struct process *process = ensure_process(plan, task->pid);
	add_item(plan, process->image, &process->exits);
	buffer_put_span(&plan->bytes, record);
	if (task->pid == task->tid)
		process->exit_time = task_time(record);
}

static bool is_mapping(uint32_t type)
{
	return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
}

struct error *operf_plan_learn(struct operf_plan *plan, struct span record)
{
	const uint32_t type = record_header(record.data).type;
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;
	if (is_mapping(type) && mmap_record_parse(record, &mmap))
		learn_mapping(plan, mmap);
	else if (type == PERF_RECORD_COMM && comm_record_parse(record, &comm))
		learn_comm(plan, comm);
	else if (type == PERF_RECORD_FORK && task_record_parse(record, &task))
		learn_fork(plan, &task, record);
	else if (type == PERF_RECORD_EXIT && task_record_parse(record, &task))
		learn_exit(plan, &task, record);
	plan->ordinal++;
	if (plan->items.count <= MAX_ITEMS && plan->bytes.size <= MAX_ITEM_BYTES)
		return NULL;
	return error_new("its mapping and task records exceed the limit of %zu, or of %zu MiB",
			 MAX_ITEMS, MAX_ITEM_BYTES / MIB);
}

static struct span item_record(const struct operf_plan *plan, uint32_t index)
{
	const uint8_t *data = plan->bytes.data + plan->items.items[index].offset;
	return (struct span){ data, record_header(data).size };
}

static uint32_t item_type(const struct operf_plan *plan, uint32_t index)
{
	return record_header(item_record(plan, index).data).type;
}

static void put_once(struct operf_plan *plan, uint32_t index)
{
	if (!plan->items.items[index].is_put)
		buffer_put_span(plan->out, item_record(plan, index));
	plan->items.items[index].is_put = true;
}

static void put_item(struct operf_plan *plan, uint32_t index)
{
	const struct item *item = &plan->items.items[index];
	struct process *child = item->child;
	if (child && child->predecessor) {
		for (uint32_t exit = child->predecessor->exits.first; exit != NO_ITEM;
		     exit = plan->items.items[exit].next)
			put_once(plan, exit);
		table_set_pointer(&plan->by_pid, key_number(child->pid), child);
	}
	if (child)
		child->is_introduced = true;
	if (item->image->exec == index && !item->is_put)
		item->image->process->image = item->image;
	put_once(plan, index);
}

/* Puts an item, after all earlier ones of its process. */
static void put_in_turn(struct operf_plan *plan, uint32_t index)
{
	struct item_list *pending = &plan->items.items[index].image->process->pending;
	for (; pending->first <= index; pending->first = plan->items.items[pending->first].next)
		put_item(plan, pending->first);
}

/* Puts the FORKs that lead to a process, from the oldest ancestor that has not been seen. */
static void introduce(struct operf_plan *plan, struct process *process)
{
	VECTOR(uint32_t) forks = { 0 };
	while (!process->is_introduced) {
		process->is_introduced = true;
		if (process->fork != NO_ITEM) {
			VECTOR_PUSH(&forks, process->fork);
			process = process->first_image.previous->process;
		} else if (process->first_comm != NO_ITEM) {
			put_item(plan, process->first_comm);
		}
	}
	while (forks.count)
		put_in_turn(plan, forks.items[--forks.count]);
	free(forks.items);
}

static void advance_to(struct operf_plan *plan, uint32_t index)
{
	introduce(plan, plan->items.items[index].image->process);
	put_in_turn(plan, index);
}

static uint32_t mapping_at(struct range_map *first_mappings, uint64_t address)
{
	const struct range *range = range_map_find(first_mappings, address);
	return range ? (uint32_t)range->value : NO_ITEM;
}

/* A mapping from before this image. It is `missed` if a FORK overtook it in the file. */
static uint32_t earlier_mapping(const struct image *image, uint64_t address, bool *missed)
{
	uint32_t fork = NO_ITEM;
	for (int depth = 0; depth < MAX_ANCESTORS && image->previous; depth++) {
		if (image->exec == NO_ITEM)
			fork = image->process->fork;
		struct image *previous = image->previous;
		uint32_t found = mapping_at(&previous->first_mappings, address);
		if (found == NO_ITEM && previous->exec == NO_ITEM && fork != NO_ITEM)
			found = mapping_at(&previous->process->first_mappings, address);
		if (found != NO_ITEM) {
			*missed = found > fork;
			return found;
		}
		image = previous;
	}
	return NO_ITEM;
}

/* Gives a process a mapping that it should have inherited, unless that would cover its own. */
static void put_copy(struct operf_plan *plan, const struct process *process, uint32_t index)
{
	const struct key key = key_pair(process->fork, index);
	struct mmap_record mmap;
	if (table_find(&plan->copies, key) || plan->copies.count >= MAX_ITEMS ||
	    !mmap_record_parse(item_record(plan, index), &mmap))
		return;
	table_add(&plan->copies, key);
	const struct range *own = range_map_next(&process->first_mappings, mmap.start);
	mmap.pid = mmap.tid = process->pid;
	if (!own || own->start >= range_end(mmap.start, mmap.length))
		mmap_record_put(plan->out, &mmap, layout_of(plan), &(struct sample_id){ 0 });
}

static void need_address(struct operf_plan *plan, struct process *process, uint64_t address)
{
	struct image *image = process->image;
	const uint32_t own = mapping_at(&image->first_mappings, address);
	if (own != NO_ITEM && (plan->items.items[own].is_put || image->exec != NO_ITEM)) {
		put_in_turn(plan, own);
		return;
	}
	const uint32_t first = mapping_at(&process->first_mappings, address);
	bool missed = false;
	const uint32_t earlier = earlier_mapping(image, address, &missed);
	if (first == NO_ITEM) {
		if (missed)
			put_copy(plan, process, earlier);
		return;
	}
	/* A sample ahead of its FORK is from another CPU, and most likely from after the exec. */
	const bool is_early =
		plan->next_item <= process->fork && process->fork < first && first != own;
	const bool is_inherited = earlier != NO_ITEM && !missed &&
				  plan->items.items[earlier].image->process != process;
	if (is_early || !is_inherited)
		put_in_turn(plan, first);
}

static void need_callchain(struct operf_plan *plan, struct process *process, struct span callchain)
{
	bool in_user = false;
	for (size_t i = 0; i < callchain.size / sizeof(uint64_t); i++) {
		const uint64_t entry = span_u64(callchain, i);
		if (callchain_is_marker(entry))
			in_user = entry == PERF_CONTEXT_USER;
		else if (in_user)
			need_address(plan, process, entry);
	}
}

static void prepare_sample(struct operf_plan *plan, struct span record)
{
	const struct event *event = event_table_by_record(plan->events, record);
	struct sample sample;
	if (!event || !sample_parse(&event->layout, record, &sample))
		return;
	struct process *process = table_pointer(&plan->by_pid, key_number(sample.where.pid));
	if (!process)
		return;
	introduce(plan, process);
	const uint32_t *thread = table_find(&plan->threads, key_number(sample.where.tid));
	if (thread && plan->items.items[*thread].image->process == process)
		advance_to(plan, *thread);
	if (record_cpumode(record.data) == PERF_RECORD_MISC_USER)
		need_address(plan, process, sample.ip);
	struct sample_tail tail;
	if (event->layout.has_tail && sample_parse_tail(&event->layout, record, false, &tail))
		need_callchain(plan, process, tail.callchain);
}

static void index_mappings(struct operf_plan *plan)
{
	for (uint32_t i = (uint32_t)plan->items.count; i--;) {
		struct image *image = plan->items.items[i].image;
		struct mmap_record mmap;
		if (!image || !is_mapping(item_type(plan, i)) ||
		    !mmap_record_parse(item_record(plan, i), &mmap))
			continue;
		const struct range range = { mmap.start, range_end(mmap.start, mmap.length), NULL,
					     i };
		range_map_insert(&image->first_mappings, range);
		range_map_insert(&image->process->first_mappings, range);
	}
}

void operf_plan_start(struct operf_plan *plan, struct buffer *out)
{
	plan->out = out;
	plan->ordinal = 0;
	index_mappings(plan);
	for (uint32_t i = 0; i < plan->items.count; i++) {
		if (!plan->items.items[i].image)
			put_once(plan, i);
	}
	VECTOR_FOR_EACH (process, &plan->processes) {
		(*process)->image = &(*process)->first_image;
		if (!(*process)->predecessor)
			table_set_pointer(&plan->by_pid, key_number((*process)->pid), *process);
	}
}

void operf_plan_put(struct operf_plan *plan, struct span record)
{
	const uint32_t index = plan->next_item;
	if (index < plan->items.count && plan->items.items[index].ordinal == plan->ordinal) {
		if (plan->items.items[index].image && item_type(plan, index) != PERF_RECORD_EXIT)
			advance_to(plan, index);
		plan->next_item++;
	} else {
		if (record_header(record.data).type == PERF_RECORD_SAMPLE)
			prepare_sample(plan, record);
		buffer_put_span(plan->out, record);
	}
	plan->ordinal++;
}

void operf_plan_finish(struct operf_plan *plan)
{
	for (uint32_t i = 0; i < plan->items.count; i++)
		put_once(plan, i);
}
