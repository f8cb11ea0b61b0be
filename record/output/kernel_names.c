#include "record/output/kernel_names.h"

#include "record/output/stream.h"

void kernel_names_init(struct kernel_names *names, const char *proc)
{
	*names = (struct kernel_names){ .proc = proc };
	table_init(&names->sent, 0);
}

void kernel_names_deinit(struct kernel_names *names)
{
	kallsyms_cache_close(&names->cache);
	kallsyms_deinit(&names->kallsyms);
	VECTOR_FREE(&names->unnamed);
	table_deinit(&names->sent);
}

static void put_symbol_at(struct kernel_names *names, uint64_t address, struct buffer *body)
{
	struct symbol cached;
	const struct symbol *symbol = kallsyms_cache_find(&names->cache, address, &cached) ?
					      &cached :
					      symtab_find(&names->kallsyms.symtab, address);
	if (symbol && table_insert(&names->sent, key_number(symbol->start)))
		symbol_fact_put(body, symbol);
}

static void load(struct kernel_names *names)
{
	const struct kernel_names_store *store = &names->store;
	names->is_loaded = true;
	if (store->folder && kallsyms_cache_open(&names->cache, store->folder, store->key))
		return;
	CLEANUP(freep) char *path = must_format("%s/kallsyms", names->proc);
	if (succeeded(kallsyms_load(&names->kallsyms, path)) && store->folder)
		kallsyms_cache_save(store->folder, store->key, &names->kallsyms.symtab,
				    store->limit);
}

bool kernel_names_take(struct kernel_names *names, struct buffer *body)
{
	if (names->unnamed.count && !names->is_loaded)
		load(names);
	body->size = 0;
	while (names->unnamed.count && !body_is_full(body->size)) {
		const uint64_t address = names->unnamed.items[--names->unnamed.count];
		put_symbol_at(names, address, body);
		/* A return address is named by the call before it. */
		put_symbol_at(names, address - 1, body);
	}
	return body->size > 0;
}
