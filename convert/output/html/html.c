/* html: one page that needs nothing else: its markup, style, data and script. */
#include "convert/output/html/page_data.h"

/* The build turns these into string literals. */
static const char markup[] =
#include "convert/output/html/page.html.inc"
	;
static const char style[] =
#include "convert/output/html/page.css.inc"
	;
static const char script[] =
#include "convert/output/html/script.js.inc"
	;

static void put_base64(struct outbuf *outbuf, struct span bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < bytes.size; at += 3) {
		const size_t count = MIN(bytes.size - at, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (i < count ? bytes.data[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			buffer_put_u8(&outbuf->bytes,
				      i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
		outbuf_drain(outbuf);
	}
}

/* No name is ever part of the markup: all are in the data, which the script shows as text. */
static void write_html(const struct results *results, struct output_job *job)
{
	struct timeline *timeline = timeline_of(job->sink);
	timeline_make_tracks(timeline, results->now.report->drawn_as);
	CLEANUP(buffer_deinit) struct buffer data = { 0 };
	page_data_put(&data, results, timeline);

	struct buffer *out = &job->outbuf.bytes;
	const char *head_end = strstr(markup, "</head>"), *body_end = strstr(markup, "</body>");
	buffer_printf(out, "%.*s<style>\n%s</style>\n", (int)(head_end - markup), markup, style);
	buffer_printf(out, "%.*s<script id=\"data\" type=\"text/plain\">",
		      (int)(body_end - head_end), head_end);
	put_base64(&job->outbuf, buffer_span(&data));
	buffer_printf(out, "</script>\n<script type=\"module\">\n%s</script>\n%s", script,
		      body_end);
}

const struct output html_output = {
	.option = "html",
	.help = "write one web page with a timeline, flame graph and tables",
	.kind = OUTPUT_FILE,
	.needs = NEEDS_OF_VIEWERS,
	.open_sink = output_open_timeline,
	.write = write_html,
};
