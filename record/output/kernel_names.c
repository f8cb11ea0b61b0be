#include "record/output/kernel_names.h"

#include "record/output/stream.h"

void kernel_names_init(struct kernel_names *names, const char *proc)
{
	*names = (struct kernel_names){ .proc = proc };
	table_init(&names->sent, 0);
}

void kernel_names_deinit(struct kernel_names *names)
{
	kallsyms_deinit(&names->kallsyms);
	VECTOR_FREE(&names->unnamed);
	table_deinit(&names->sent);
}

static void put_symbol_at(struct kernel_names *names, uint64_t address, struct buffer *body)
{
	struct symbol symbol;
	if (kallsyms_find(&names->kallsyms, address, &symbol) &&
	    table_insert(&names->sent, key_number(symbol.start)))
		symbol_fact_put(body, &symbol);
}

bool kernel_names_take(struct kernel_names *names, struct buffer *body)
{
	if (names->unnamed.count && !names->is_loaded) {
		names->is_loaded = true;
		succeeded(kallsyms_load_running(&names->kallsyms, names->proc, &names->store));
	}
	body->size = 0;
	while (names->unnamed.count && !body_is_full(body->size)) {
		const uint64_t address = names->unnamed.items[--names->unnamed.count];
		put_symbol_at(names, address, body);
		/* A return address is named by the call before it. */
		put_symbol_at(names, address - 1, body);
	}
	return body->size > 0;
}
