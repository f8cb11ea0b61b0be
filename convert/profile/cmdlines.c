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
