#include "convert/profile/cmdlines.h"

#include "libutil/parse.h"
#include "libutil/perf/records.h"

void cmdlines_init(struct cmdlines *cmdlines)
{
	*cmdlines = (struct cmdlines){ 0 };
	table_init(&cmdlines->by_pid, sizeof(uint32_t));
}

void cmdlines_deinit(struct cmdlines *cmdlines)
{
	VECTOR_FOR_EACH (cmdline, &cmdlines->list)
		free(cmdline->text);
	VECTOR_FREE(&cmdlines->list);
	table_deinit(&cmdlines->by_pid);
}

static void renew(struct cmdlines *cmdlines, uint32_t pid, struct cmdline cmdline)
{
	VECTOR_PUSH(&cmdlines->list, cmdline);
	*(uint32_t *)table_ensure(&cmdlines->by_pid, key_number(pid)) =
		(uint32_t)cmdlines->list.count;
}

uint32_t cmdlines_number(struct cmdlines *cmdlines, uint32_t pid)
{
	if (!table_find(&cmdlines->by_pid, key_number(pid)))
		renew(cmdlines, pid, (struct cmdline){ 0 });
	return *(uint32_t *)table_find(&cmdlines->by_pid, key_number(pid)) - 1;
}

static void take_text(struct cmdlines *cmdlines, const struct note_record *note)
{
	CLEANUP(freep) char *joined = must_calloc(note->bytes.size + 1, 1);
	for (size_t i = 0; i < note->bytes.size; i++)
		joined[i] = (char)(note->bytes.data[i] ? note->bytes.data[i] : ' ');
	const char *text = parse_trim(joined);
	const uint32_t number = cmdlines_number(cmdlines, note->pid);
	struct cmdline *current = &cmdlines->list.items[number];
	cmdlines->has_any = true;
	/* It may be that of the program before. */
	if (!*text || current->since > note->other_time)
		return;
	if (!current->text)
		current->text = must_strdup(text);
	else if (strcmp(current->text, text) != 0)
		renew(cmdlines, note->pid, (struct cmdline){ .text = must_strdup(text) });
}

void cmdlines_apply(struct cmdlines *cmdlines, const struct record *record)
{
	const struct span bytes = record_span(record);
	struct note_record note;
	struct comm_record comm;
	struct task_record task;
	if (record->type == NOTE_CMDLINE && note_record_parse(bytes, &note))
		take_text(cmdlines, &note);
	else if (record->type == PERF_RECORD_COMM && comm_record_parse(bytes, &comm) &&
		 comm.is_exec)
		renew(cmdlines, comm.pid, (struct cmdline){ .since = record->time });
	else if (record->type == PERF_RECORD_FORK && task_record_parse(bytes, &task) &&
		 task.pid != task.parent_pid)
		renew(cmdlines, task.pid,
		      (struct cmdline){ NULL, cmdlines_number(cmdlines, task.parent_pid) + 1,
					record->time });
	else if (record->type == NOTE_GAP_BEGIN)
		table_clear(&cmdlines->by_pid);
}

const char *cmdlines_text(const struct cmdlines *cmdlines, uint32_t number)
{
	const struct cmdline *cmdline = &cmdlines->list.items[number];
	while (!cmdline->text && cmdline->inherited)
		cmdline = &cmdlines->list.items[cmdline->inherited - 1];
	return cmdline->text;
}

uint32_t cmdlines_intern(struct cmdlines *cmdlines, const char *text)
{
	uint32_t *number = table_ensure(&cmdlines->by_pid, key_text(text ? text : "", 0));
	if (!*number) {
		VECTOR_PUSH(&cmdlines->list,
			    (struct cmdline){ .text = text ? must_strdup(text) : NULL });
		*number = (uint32_t)cmdlines->list.count;
	}
	return *number - 1;
}

void cmdlines_carry(struct cmdlines *cmdlines, const struct cmdlines *old,
		    const struct tasks *tasks)
{
	cmdlines->has_any = old->has_any;
	for (uint32_t i = 0; i < old->by_pid.count; i++) {
		const uint32_t pid = (uint32_t)table_key(&old->by_pid, i)->low;
		const uint32_t number = *(const uint32_t *)table_value(&old->by_pid, i) - 1;
		const char *text = cmdlines_text(old, number);
		if (tasks_find_process(tasks, pid))
			renew(cmdlines, pid,
			      (struct cmdline){ text ? must_strdup(text) : NULL, 0,
						old->list.items[number].since });
	}
}
