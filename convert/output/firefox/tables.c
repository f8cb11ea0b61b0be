#include "convert/output/firefox/writer.h"

#define RESOURCE_LIBRARY 1

static void put_library(struct firefox *firefox, struct binary *binary)
{
	struct buffer *out = firefox->out;
	const struct build_id *id = model_build_id(firefox->timeline->profile->model, binary);
	buffer_put_u8(out, '{');
	put_text(out, "name", basename(binary->name));
	put_text(out, "path", binary->name);
	put_text(out, "debugName", basename(binary->name));
	put_text(out, "debugPath", binary->name);
	put_text(out, "codeId", build_id_hex(id).text);
	buffer_put_text(out, "\"arch\":null,\"breakpadId\":\"\"}");
}

static uint32_t library_of(const struct firefox *firefox, uint32_t function)
{
	const struct binary *binary = frame_tree_function(&firefox->frames, function)->binary;
	return binary ? table_index(&firefox->libraries, key_number(binary->index)) : TABLE_NONE;
}

/* The strings are the names of the functions, the files and the libraries, then WAIT_NAME. */
static uint32_t file_string(const struct firefox *firefox, uint32_t file)
{
	return firefox->frames.functions.count + file;
}

static uint32_t library_string(const struct firefox *firefox, uint32_t library)
{
	return file_string(firefox, firefox->frames.files.count) + library;
}

uint32_t firefox_wait_string(const struct firefox *firefox)
{
	return library_string(firefox, firefox->libraries.count);
}

static void put_string(struct firefox *firefox, uint32_t index)
{
	const char *text = WAIT_NAME;
	CLEANUP(freep) char *title = NULL;
	if (index < file_string(firefox, 0)) {
		text = title = tree_function_title(frame_tree_function(&firefox->frames, index));
	} else if (index < library_string(firefox, 0)) {
		text = table_pointer_at(&firefox->frames.files, index - file_string(firefox, 0));
	} else if (index < firefox_wait_string(firefox)) {
		const struct binary *binary =
			table_pointer_at(&firefox->libraries, index - library_string(firefox, 0));
		text = basename(binary->name);
	}
	text_put_json(firefox->out, text);
}

static void put_functions(struct firefox *firefox)
{
	const struct frame_tree *frames = &firefox->frames;
	struct buffer *out = firefox->out;
	const uint32_t count = frames->functions.count;
	CLEANUP(freep) uint32_t *files = must_calloc(count, sizeof(*files));
	memset(files, 0xff, count * sizeof(*files));
	for (uint32_t i = 0; i < frames->places.count; i++) {
		const struct source_place *place = frame_tree_place(frames, i);
		if (files[place->function] == TABLE_NONE)
			files[place->function] = place->file;
	}
	buffer_put_text(out, ",\"funcTable\":{");
	COLUMN(firefox, "name", count, put_index(out, i, NULL));
	COLUMN(firefox, "resource", count, put_index(out, library_of(firefox, i), "-1"));
	COLUMN(firefox, "source", count, put_index(out, files[i], "null"));
	put_same(firefox, "isJS", count, "false");
	put_same(firefox, "relevantForJS", count, "false");
	put_same(firefox, "lineNumber", count, "null");
	put_same(firefox, "columnNumber", count, "null");
	end_table(firefox, count);
}

static enum category category_of(const struct frame_tree *frames, uint32_t place)
{
	switch (frame_tree_function(frames, frame_tree_place(frames, place)->function)->kind) {
	case LABEL_PLAIN:
		return CATEGORY_USER;
	case LABEL_KERNEL:
		return CATEGORY_KERNEL;
	case LABEL_JIT:
		return CATEGORY_JIT;
	default:
		return CATEGORY_OTHER;
	}
}

static void put_frames(struct firefox *firefox)
{
	const struct frame_tree *frames = &firefox->frames;
	struct buffer *out = firefox->out;
	const uint32_t count = frames->places.count;
	buffer_put_text(out, ",\"frameTable\":{");
	COLUMN(firefox, "func", count, put_index(out, frame_tree_place(frames, i)->function, NULL));
	COLUMN(firefox, "inlineDepth", count,
	       put_index(out, frame_tree_place(frames, i)->inline_depth, NULL));
	COLUMN(firefox, "nativeSymbol", count,
	       put_index(out,
			 table_index(&firefox->symbols,
				     key_number(frame_tree_place(frames, i)->symbol)),
			 "null"));
	COLUMN(firefox, "line", count,
	       put_index(out, frame_tree_place(frames, i)->line ?: TABLE_NONE, "null"));
	COLUMN(firefox, "category", count, put_index(out, category_of(frames, i), NULL));
	put_same(firefox, "subcategory", count, "0");
	put_same(firefox, "address", count, "-1");
	put_same(firefox, "innerWindowID", count, "0");
	put_same(firefox, "column", count, "null");
	end_table(firefox, count);
}

static void put_stacks(struct firefox *firefox)
{
	const struct stack_tree *tree = &firefox->frames.tree;
	struct buffer *out = firefox->out;
	const size_t count = tree->frames.count - 1;
	buffer_put_text(out, ",\"stackTable\":{");
	COLUMN(firefox, "frame", count, put_index(out, stack_tree_value(tree, i + 1), NULL));
	COLUMN(firefox, "prefix", count, put_stack(out, stack_tree_parent(tree, i + 1)));
	end_table(firefox, count);
}

static uint32_t symbol_function(const struct firefox *firefox, uint32_t symbol)
{
	return (uint32_t)table_key(&firefox->symbols, symbol)->low;
}

void firefox_put_tables(struct firefox *firefox)
{
	struct buffer *out = firefox->out;
	const uint32_t libraries = firefox->libraries.count, symbols = firefox->symbols.count,
		       files = firefox->frames.files.count;
	COLUMN(firefox, "libs", libraries,
	       put_library(firefox, table_pointer_at(&firefox->libraries, i)));
	buffer_put_text(out, "\"shared\":{");
	COLUMN(firefox, "stringArray", firefox_wait_string(firefox) + 1, put_string(firefox, i));

	buffer_put_text(out, "\"resourceTable\":{");
	COLUMN(firefox, "lib", libraries, put_index(out, i, NULL));
	COLUMN(firefox, "name", libraries, put_index(out, library_string(firefox, i), NULL));
	COLUMN(firefox, "type", libraries, put_index(out, RESOURCE_LIBRARY, NULL));
	put_same(firefox, "host", libraries, "null");
	end_table(firefox, libraries);

	/* They are here to say what was inlined into what; an address only tells them apart. */
	buffer_put_text(out, ",\"nativeSymbols\":{");
	COLUMN(firefox, "libIndex", symbols,
	       put_index(out, library_of(firefox, symbol_function(firefox, i)), NULL));
	COLUMN(firefox, "name", symbols, put_index(out, symbol_function(firefox, i), NULL));
	COLUMN(firefox, "address", symbols, put_index(out, i, NULL));
	put_same(firefox, "functionSize", symbols, "null");
	end_table(firefox, symbols);

	buffer_put_text(out, ",\"sources\":{");
	COLUMN(firefox, "filename", files, put_index(out, file_string(firefox, i), NULL));
	put_same(firefox, "id", files, "null");
	put_same(firefox, "startLine", files, "1");
	put_same(firefox, "startColumn", files, "1");
	put_same(firefox, "sourceMapURL", files, "null");
	end_table(firefox, files);

	put_functions(firefox);
	put_frames(firefox);
	put_stacks(firefox);
	buffer_put_text(out, "},");
}
