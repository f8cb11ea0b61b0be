#include "convert/report/annotation.h"

#include "convert/elf/disassembler.h"
#include "convert/report/notes.h"
#include "convert/report/source_file.h"

/* Without instructions, lines are sought at every so many bytes. */
#define PROBE_STEP 4
#define MOST_BARE_LINES 20
/* A damaged symbol may claim more than this, and so may data. */
#define LARGEST_HOST (4 * MIB)

/* Where a location lies. The symbol's size is 0 if its code is not at hand. */
struct host_symbol {
	struct build *build;
	uint64_t address, start, size;
};

static struct host_symbol host_of(struct names *names, uint32_t id)
{
	const struct location location = model_location(names->model, id);
	struct host_symbol host = { .build = names_build_of(names, location.binary),
				    .address = location.offset };
	if (!host.build || !elf_image_address(host.build->image, location.offset, &host.address))
		return host;
	const struct symbol *symbol = elf_symbols_find(build_symbols(host.build), host.address);
	if (!symbol)
		symbol = build_bounds_at(host.build, host.address);
	host.start = symbol ? symbol->start : host.address;
	if (symbol && symbol->size <= LARGEST_HOST)
		host.size =
			MIN(symbol->size, elf_image_bytes_at(host.build->image, host.start).size);
	return host;
}

struct annotator {
	struct annotation *annotation;
	struct names *names;
	struct shown_frames scratch;
	struct table hosts;	  /* Only keys: those that are listed. */
	struct table notes;	  /* Only keys: what has been said. */
	VECTOR(uint32_t) sampled; /* Locations. */
};

/* Takes `text`. */
static void note_once(struct annotator *annotator, char *text)
{
	CLEANUP(freep) char *note = text;
	if (table_insert(&annotator->notes, key_text(note, 0)))
		NOTE(annotator->annotation->input.report, "%s", note);
}

/* Adds the function's lines at a location, and gives the innermost frame. NULL if it is not there.
 */
static const struct shown_frame *add_lines_at(struct annotator *annotator, uint32_t location)
{
	struct annotation *annotation = annotator->annotation;
	bool is_there = false;
	annotator->scratch.list.count = 0;
	shown_add_location(&annotator->scratch, annotator->names, location,
			   annotation->with_inlined);
	VECTOR_FOR_EACH (frame, &annotator->scratch.list) {
		if (!selection_has(&annotation->selection, frame->function))
			continue;
		is_there = true;
		if (frame->file && frame->line)
			VECTOR_PUSH(&annotation->lines.list,
				    (struct annotation_row){ .file = frame->file,
							     .line = frame->line });
	}
	return is_there ? annotator->scratch.list.items : NULL;
}

static void name_target(struct names *names, struct location origin, const struct host_symbol *host,
			struct instruction *instruction)
{
	if (!instruction->target || instruction->target - host->start < host->size)
		return;
	origin.offset += instruction->target - host->address;
	origin.jit_tag = 0;
	const uint32_t location = model_location_id(names->model, origin);
	const struct function *function = names_function(
		names, names_shown_function(names, location, names_function_of(names, location)));
	CLEANUP(freep) char *plain = instruction->text;
	instruction->text = function->mangled || function->is_unnamed ?
				    must_format("%s <%s>", plain, function->name) :
				    TAKE(plain);
}

/* The first address past `address` at which a sample shows that an instruction starts. */
static uint64_t next_known_start(struct annotator *annotator, const struct host_symbol *host,
				 const struct binary *binary, uint64_t address)
{
	const struct profile *profile = annotator->annotation->input.profile;
	uint64_t next = host->start + host->size;
	for (uint32_t i = 0; i < profile_bucket_count(profile); i++) {
		const uint32_t leaf = profile_bucket(profile, i).stack.leaf;
		if (model_location(profile->model, leaf).binary != binary)
			continue;
		const uint64_t start = host_of(annotator->names, leaf).address;
		next = start > address ? MIN(next, start) : next;
	}
	return next;
}

static void list_host(struct annotator *annotator, struct location origin,
		      const struct host_symbol *host)
{
	CLEANUP(disassembler_destroyp) struct disassembler *disassembler = NULL;
	CLEANUP(error_destroyp) struct error *err =
		disassembler_create(host->build->image, &disassembler);
	if (err)
		note_once(annotator,
			  must_format("Instructions are shown only by their address: %s.",
				      err->message));
	const uint64_t end = host->start + host->size;
	for (uint64_t address = host->start; address < end;) {
		struct instruction instruction = { .size = PROBE_STEP };
		struct span code = elf_image_bytes_at(host->build->image, address);
		code.size = MIN(code.size, end - address);
		/* To go on from the next byte would show instructions that are not there. */
		if (disassembler && !disassembler_decode(disassembler, code, address, &instruction))
			instruction = (struct instruction){
				.size = next_known_start(annotator, host, origin.binary, address) -
					address,
				.text = must_strdup("(not known to Capstone)")
			};
		struct location here = origin;
		here.offset += address - host->address;
		const struct shown_frame *frame =
			add_lines_at(annotator, model_location_id(annotator->names->model, here));
		if (frame && disassembler) {
			name_target(annotator->names, origin, host, &instruction);
			VECTOR_PUSH(&annotator->annotation->instructions.list,
				    (struct annotation_row){ frame->file, frame->line,
							     TAKE(instruction.text), origin.binary,
							     address, .size = instruction.size });
		}
		free(instruction.text);
		address += instruction.size;
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct annotation_row *a = left, *b = right;
	/* What has no line comes last. */
	if (!a->file || !b->file)
		return COMPARE(!a->file, !b->file);
	const int order = strcmp(a->file, b->file);
	return order ? order : COMPARE(a->line, b->line);
}

/* Instructions that overlap are equal, so that an address finds the one that holds it. */
static int compare_instructions(const void *left, const void *right)
{
	const struct annotation_row *a = left, *b = right;
	if (a->binary != b->binary)
		return COMPARE(a->binary->index, b->binary->index);
	if (a->address - b->address < b->size || b->address - a->address < a->size)
		return 0;
	return COMPARE(a->address, b->address);
}

static struct annotation_row *find_row(const struct annotation_rows *rows, size_t count,
				       struct annotation_row like,
				       int (*compare)(const void *, const void *))
{
	return count ? bsearch(&like, rows->list.items, count, sizeof(like), compare) : NULL;
}

static struct annotation_row instruction_at(struct names *names, uint32_t location)
{
	const struct host_symbol host = host_of(names, location);
	return (struct annotation_row){ .binary = model_location(names->model, location).binary,
					.address = host.address,
					.size = 1 };
}

static void sort_unique(struct annotation_rows *rows, int (*compare)(const void *, const void *))
{
	VECTOR_SORT(&rows->list, compare);
	size_t kept = 0;
	VECTOR_FOR_EACH (row, &rows->list) {
		if (kept && compare(&rows->list.items[kept - 1], row) == 0)
			free(row->text);
		else
			rows->list.items[kept++] = *row;
	}
	rows->list.count = kept;
}

static void list_code(struct annotator *annotator)
{
	struct annotation_rows *rows = &annotator->annotation->instructions;
	VECTOR_FOR_EACH (location, &annotator->sampled) {
		const struct location origin = model_location(annotator->names->model, *location);
		const struct host_symbol host = host_of(annotator->names, *location);
		if (origin.binary->kind == BINARY_INTERPRETED)
			continue;
		if (!host.size)
			note_once(annotator,
				  must_format("Instructions in %s are shown only by their address, "
					      "as their code is not at hand.",
					      origin.binary->name));
		else if (table_insert(&annotator->hosts,
				      key_pair(origin.binary->index, host.start)))
			list_host(annotator, origin, &host);
	}
	sort_unique(rows, compare_instructions);
	/* Every sample gets a row, whatever could be decoded. */
	const size_t decoded = rows->list.count;
	VECTOR_FOR_EACH (location, &annotator->sampled) {
		struct annotation_row row = instruction_at(annotator->names, *location);
		const struct shown_frame *frame = add_lines_at(annotator, *location);
		row.file = frame->file;
		row.line = frame->line;
		if (row.binary->kind != BINARY_INTERPRETED &&
		    !find_row(rows, decoded, row, compare_instructions))
			VECTOR_PUSH(&rows->list, row);
	}
	sort_unique(rows, compare_instructions);
}

/* SIZE_MAX for a line that is blank, missing, or the preprocessor's. */
static size_t indent_of(const struct source_file *file, uint32_t number)
{
	const char *text = source_file_line(file, number);
	const size_t indent = text ? strspn(text, " \t") : 0;
	return text && text[indent] && text[indent] != '#' ? indent : SIZE_MAX;
}

static bool line_starts(const struct source_file *file, uint32_t number, char mark)
{
	return indent_of(file, number) != SIZE_MAX &&
	       source_file_line(file, number)[indent_of(file, number)] == mark;
}

/* A function's first and last lines often have no code. Its indentation shows where they are. */
static uint32_t first_line_of(const struct source_file *file, uint32_t with_code)
{
	const size_t indent = indent_of(file, with_code);
	uint32_t first = with_code;
	for (uint32_t number = with_code - 1;
	     number && with_code - number <= MOST_BARE_LINES && first == with_code &&
	     indent != SIZE_MAX && !line_starts(file, with_code, '{');
	     number--)
		first = indent_of(file, number) < indent ? number : first;
	return first - (first > 1 && line_starts(file, first, '{'));
}

static uint32_t last_line_of(const struct source_file *file, uint32_t first, uint32_t with_code)
{
	const size_t indent = indent_of(file, first);
	for (uint32_t number = with_code; number - with_code <= MOST_BARE_LINES; number++) {
		if (indent_of(file, number) <= indent)
			return line_starts(file, number, '}') ? number : with_code;
	}
	return with_code;
}

/* Those of them that the file has. */
static void add_lines(struct annotation *annotation, const struct source_file *file,
		      const char *path, uint32_t first, uint32_t last)
{
	for (uint32_t number = first; number <= last && source_file_line(file, number); number++)
		VECTOR_PUSH(&annotation->lines.list,
			    (struct annotation_row){
				    path, number,
				    .text = must_strdup(source_file_line(file, number)) });
}

/* Adds the lines of one file: all from the first to the last of `used`, if they can be read. */
static void list_file(struct annotator *annotator, const struct annotation_row *used, size_t count)
{
	struct annotation *annotation = annotator->annotation;
	struct binary *binary =
		names_function(annotator->names, annotation->selection.first)->binary;
	CLEANUP(source_file_deinit) struct source_file file;
	source_file_load(&file, annotator->names, binary, used->file);
	if (file.doubt)
		note_once(annotator, TAKE(file.doubt));
	else if (used[count - 1].line > file.lines.count)
		note_once(
			annotator,
			must_format("The source file %s is shorter than the one that was compiled.",
				    used->file));
	uint32_t number = first_line_of(&file, used->line);
	const uint32_t last = last_line_of(&file, number, used[count - 1].line);
	for (const struct annotation_row *row = used; row < used + count;
	     number = row++->line + 1) {
		add_lines(annotation, &file, row->file, number, row->line - 1);
		const char *text = source_file_line(&file, row->line);
		VECTOR_PUSH(&annotation->lines.list,
			    (struct annotation_row){ row->file, row->line,
						     .text = text ? must_strdup(text) : NULL });
	}
	if (last > used[count - 1].line)
		add_lines(annotation, &file, used->file, number, last);
}

static void list_source(struct annotator *annotator)
{
	struct annotation *annotation = annotator->annotation;
	sort_unique(&annotation->lines, compare_lines);
	struct annotation_rows used = annotation->lines;
	annotation->lines = (struct annotation_rows){ 0 };
	for (size_t first = 0, end = 0; first < used.list.count; first = end) {
		while (end < used.list.count &&
		       strcmp(used.list.items[end].file, used.list.items[first].file) == 0)
			end++;
		list_file(annotator, used.list.items + first, end - first);
	}
	const struct function *function =
		names_function(annotator->names, annotation->selection.first);
	if (!used.list.count)
		NOTE(annotation->input.report, "%s has no source lines%s.", function->name,
		     function->binary->kind == BINARY_FILE ?
			     "; build with -g, or install the debug symbols" :
		     function->binary->kind == BINARY_KERNEL ?
			     "; give --vmlinux with debug information" :
			     "");
	VECTOR_FREE(&used.list);
	/* For the samples that have no line. */
	VECTOR_PUSH(&annotation->lines.list, (struct annotation_row){ 0 });
}

struct error *annotation_init(struct annotation *annotation, const struct counted *input,
			      const char *name, bool with_inlined)
{
	*annotation = (struct annotation){ .input = *input, .with_inlined = with_inlined };
	TRY(selection_find(&annotation->selection, input, name, with_inlined));
	struct annotator annotator = { .annotation = annotation, .names = input->names };
	table_init(&annotator.hosts, 0);
	table_init(&annotator.notes, 0);
	CLEANUP(freep) bool *is_sampled =
		must_calloc(input->names->model->locations.count, sizeof(bool));
	for (uint32_t i = 0; i < profile_bucket_count(input->profile); i++) {
		shown_set_stack(&annotator.scratch, input, profile_bucket(input->profile, i).stack,
				with_inlined);
		VECTOR_FOR_EACH (frame, &annotator.scratch.list) {
			if (is_sampled[frame->location] ||
			    !selection_has(&annotation->selection, frame->function))
				continue;
			is_sampled[frame->location] = true;
			VECTOR_PUSH(&annotator.sampled, frame->location);
		}
	}
	list_code(&annotator);
	list_source(&annotator);
	shown_frames_deinit(&annotator.scratch);
	table_deinit(&annotator.hosts);
	table_deinit(&annotator.notes);
	VECTOR_FREE(&annotator.sampled);
	return NULL;
}

static void rows_deinit(struct annotation_rows *rows)
{
	VECTOR_FOR_EACH (row, &rows->list)
		free(row->text);
	VECTOR_FREE(&rows->list);
}

void annotation_deinit(struct annotation *annotation)
{
	selection_deinit(&annotation->selection);
	rows_deinit(&annotation->lines);
	rows_deinit(&annotation->instructions);
}

static void clear_weights(struct annotation_rows *rows)
{
	VECTOR_FOR_EACH (row, &rows->list) {
		row->self = row->total = (struct weight){ 0 };
		row->last_bucket = 0;
	}
}

static void weigh_row(struct annotation_row *row, struct weight weight, bool is_self,
		      uint32_t bucket)
{
	/* An interpreted function has no instructions. */
	if (!row)
		return;
	if (is_self)
		weight_add(&row->self, weight);
	if (row->last_bucket != bucket + 1)
		weight_add(&row->total, weight);
	row->last_bucket = bucket + 1;
}

static void weigh_stack(struct annotation *annotation, const struct shown_frames *frames,
			struct weight weight, uint32_t bucket)
{
	bool is_on_stack = false, is_in_leaf = true;
	VECTOR_FOR_EACH (frame, &frames->list) {
		if (selection_has(&annotation->selection, frame->function)) {
			const bool is_self = is_in_leaf && !is_on_stack;
			const struct annotation_row line = { .file = frame->line ? frame->file :
										   NULL,
							     .line = frame->line };
			weigh_row(find_row(&annotation->lines, annotation->lines.list.count, line,
					   compare_lines),
				  weight, is_self, bucket);
			weigh_row(find_row(&annotation->instructions,
					   annotation->instructions.list.count,
					   instruction_at(annotation->input.names, frame->location),
					   compare_instructions),
				  weight, is_self, bucket);
			if (is_self)
				weight_add(&annotation->self, weight);
			is_on_stack = true;
		}
		is_in_leaf &= frame->is_inlined;
	}
	if (is_on_stack)
		weight_add(&annotation->total, weight);
}

void annotation_weigh(struct annotation *annotation, const struct event *event)
{
	const struct counted *input = &annotation->input;
	annotation->self = annotation->total = (struct weight){ 0 };
	clear_weights(&annotation->lines);
	clear_weights(&annotation->instructions);
	CLEANUP(shown_frames_deinit) struct shown_frames frames = { 0 };
	for (uint32_t i = 0; i < profile_bucket_count(input->profile); i++) {
		const struct bucket bucket = profile_bucket(input->profile, i);
		if (bucket.event != event->index)
			continue;
		shown_set_stack(&frames, input, bucket.stack, annotation->with_inlined);
		weigh_stack(annotation, &frames, bucket.weight, i);
	}
}
