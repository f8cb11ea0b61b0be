#include "convert/dwarf/die_names.h"

#include <dwarf.h>

#include "convert/elf/demangle.h"
#include "libutil/buffer.h"

#define MAX_REFERENCES 16
#define MAX_SCOPES 64

bool die_follow(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die target;
	if (!dwarf_attr(die, name, &attribute))
		return false;
	/* libdw takes DWARF 5's reference into the shared file for one into this file. */
	if (attribute.form == DW_FORM_ref_sup4)
		attribute.form = DW_FORM_GNU_ref_alt;
	if (attribute.form == DW_FORM_ref_sup8 || !dwarf_formref_die(&attribute, &target))
		return false;
	*die = target;
	return true;
}

Dwarf_Attribute *die_attribute(Dwarf_Die *die, unsigned name, Dwarf_Attribute *out)
{
	Dwarf_Die at = *die;
	for (int i = 0; i < MAX_REFERENCES; i++) {
		if (dwarf_attr(&at, name, out))
			return out;
		if (!die_follow(&at, DW_AT_abstract_origin) &&
		    !die_follow(&at, DW_AT_specification))
			break;
	}
	return NULL;
}

bool die_has(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return die_attribute(die, name, &attribute);
}

const char *die_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(die_attribute(die, DW_AT_name, &attribute));
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;
	for (int i = 0; i < MAX_REFERENCES && die_follow(&origin, DW_AT_abstract_origin);)
		i++;
	return origin;
}

/* Only this one is sure to stand in its scope. */
static Dwarf_Die declaration_of(Dwarf_Die *die)
{
	Dwarf_Die declaration = die_origin(die);
	for (int i = 0; i < MAX_REFERENCES && die_follow(&declaration, DW_AT_specification);)
		i++;
	return declaration;
}

static const char *linkage_name(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(die_attribute(die, DW_AT_linkage_name, &attribute));
	return name ? name :
		      dwarf_formstring(die_attribute(die, DW_AT_MIPS_linkage_name, &attribute));
}

const char *die_mangled_name(Dwarf_Die *die)
{
	const char *name = linkage_name(die);
	return name && name_is_mangled(name) ? name : NULL;
}

/* C's linkage names are aliases such as __GI_memcpy, which nobody wrote. */
const char *die_symbol(Dwarf_Die *die)
{
	const char *name = die_mangled_name(die);
	if (!name)
		name = die_name(die);
	return name ? name : linkage_name(die);
}

int die_language(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die), unit;
	return dwarf_diecu(&origin, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

/* A DIE lies under the last child that comes before it. False at the top of the unit. */
static bool find_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
	Dwarf_Die parent, child, next;
	bool found = false;
	if (!dwarf_diecu(die, &parent, NULL, NULL))
		return false;
	while (dwarf_child(&parent, &child) == 0) {
		while (child.addr < die->addr && dwarf_siblingof(&child, &next) == 0 &&
		       next.addr <= die->addr)
			child = next;
		if (child.addr >= die->addr)
			return found && child.addr == die->addr;
		parent = child;
		if (dwarf_tag(&parent) != DW_TAG_lexical_block) {
			*scope = parent;
			found = true;
		}
	}
	return false;
}

static bool is_closure(Dwarf_Die *type)
{
	Dwarf_Die member;
	if (dwarf_tag(type) != DW_TAG_structure_type || die_name(type) ||
	    dwarf_child(type, &member) != 0)
		return false;
	do {
		const char *name = die_name(&member);
		if (name && starts_with(name, "operator()") &&
		    dwarf_hasattr(&member, DW_AT_artificial))
			return true;
	} while (dwarf_siblingof(&member, &member) == 0);
	return false;
}

static uint64_t place_of(Dwarf_Die *die)
{
	int line = 0, column = 0;
	dwarf_decl_line(die, &line);
	dwarf_decl_column(die, &column);
	return (uint64_t)line << 32 | (uint32_t)column;
}

static unsigned closures_before(Dwarf_Die *block, uint64_t place, int depth)
{
	Dwarf_Die die;
	unsigned count = 0;
	if (depth > MAX_SCOPES || dwarf_child(block, &die) != 0)
		return 0;
	do {
		if (dwarf_tag(&die) == DW_TAG_lexical_block)
			count += closures_before(&die, place, depth + 1);
		else
			count += is_closure(&die) && place_of(&die) < place;
	} while (dwarf_siblingof(&die, &die) == 0);
	return count;
}

/* As the demangler spells it, as far as DWARF tells. */
static void put_scoped(struct buffer *out, Dwarf_Die *die, int depth)
{
	const bool is_function = dwarf_tag(die) == DW_TAG_subprogram;
	const char *mangled = is_function ? die_mangled_name(die) : NULL;
	if (mangled) {
		CLEANUP(freep) char *signature = name_signature(mangled);
		buffer_put_text(out, signature);
		return;
	}
	Dwarf_Die own = *die, scope;
	/* With -fdebug-types-section a class may only point to its type unit. */
	die_follow(&own, DW_AT_signature);
	own = declaration_of(&own);
	/* What other files can call by its plain name is main, or extern "C". */
	const bool is_plain = is_function && die_has(die, DW_AT_external);
	const bool has_scope = depth < MAX_SCOPES && find_scope(&own, &scope) &&
			       !(is_plain && dwarf_tag(&scope) == DW_TAG_namespace);
	if (has_scope) {
		put_scoped(out, &scope, depth + 1);
		buffer_put_text(out, "::");
	}
	const char *name = die_name(&own);
	if (name)
		buffer_printf(out, "%s%s", name, is_function && depth && !is_plain ? "()" : "");
	else if (is_closure(&own))
		buffer_printf(out, "{lambda#%u}",
			      1 + (has_scope ? closures_before(&scope, place_of(&own), 0) : 0));
	else
		buffer_put_text(out, dwarf_tag(&own) == DW_TAG_namespace ? "(anonymous namespace)" :
									   "{unnamed type}");
}

static bool may_have_scopes(Dwarf_Die *die)
{
	const int language = die_language(die);
	/* dwz's shared units have no language. */
	return language < 0 || language == DW_LANG_C_plus_plus ||
	       language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

bool die_may_be_mangled(Dwarf_Die *die)
{
	return may_have_scopes(die) || die_language(die) == DW_LANG_Rust;
}

char *die_full_name(Dwarf_Die *die)
{
	const char *symbol = die_symbol(die);
	if (!symbol)
		return NULL;
	if (name_is_mangled(symbol) || !may_have_scopes(die))
		return must_strdup(symbol);
	struct buffer name = { 0 };
	Dwarf_Die origin = die_origin(die);
	put_scoped(&name, &origin, 0);
	return buffer_text(&name);
}

bool die_declares(Dwarf_Die *die, const char *symbol)
{
	const char *declared = die_symbol(die);
	if (!declared)
		return false;
	if (!name_is_mangled(symbol))
		return starts_with(symbol, declared) && strchr(".", symbol[strlen(declared)]);
	if (name_is_mangled(declared)) {
		CLEANUP(freep) char *one = name_signature(declared);
		CLEANUP(freep) char *other = name_signature(symbol);
		return strcmp(one, other) == 0;
	}
	CLEANUP(freep) char *name = name_demangle(symbol);
	const char *last = name_last_part(name);
	const size_t length = strcspn(last, "<[");
	return length == strcspn(declared, "<") && memcmp(last, declared, length) == 0;
}
