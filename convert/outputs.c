#include "convert/outputs.h"

#include <errno.h>
#include <unistd.h>

#include "convert/keep.h"
#include "libutil/os/io.h"
#include "libutil/os/log.h"

static bool is_an_input(const struct outputs *outputs, const char *path)
{
	struct stat status;
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return false;
	VECTOR_FOR_EACH (input, &outputs->inputs) {
		if (is_same_inode(&status, input))
			return true;
	}
	return false;
}

static bool is_same_open_file(int a, int b)
{
	struct stat first, second;
	return fstat(a, &first) == 0 && fstat(b, &second) == 0 && is_same_inode(&first, &second);
}

/* However their paths are spelt. */
static bool share_place(const struct outfile *a, const struct outfile *b)
{
	if (!a || !b || a->is_stream != b->is_stream)
		return false;
	if (!a->is_stream)
		return is_same_open_file(a->folder_fd, b->folder_fd) &&
		       strcmp(a->base_name, b->base_name) == 0;
	struct stat status;
	const bool discards =
		fstat(a->fd, &status) == 0 && S_ISCHR(status.st_mode) && !isatty(a->fd);
	return !discards && is_same_open_file(a->fd, b->fd);
}

static struct error *refuse(struct error *err, const char *advice)
{
	return error_with_status(error_advise(err, "%s", advice), STATUS_USAGE);
}

static struct output_job *add_job(struct outputs *outputs, const struct output_request *request)
{
	VECTOR_PUSH(&outputs->jobs,
		    (struct output_job){ .output = request->output, .value = request->value });
	return &outputs->jobs.items[outputs->jobs.count - 1];
}

static struct error *open_file(struct outputs *outputs, const struct output_request *request)
{
	const struct output *output = request->output;
	const char *path = request->value;
	CLEANUP(freep) char *option = output->letter ? must_format("-%c", output->letter) :
						       must_format("--%s", output->option);
	CLEANUP(freep) char *old = must_format("%s.old", path);
	const bool displaces_input =
		output->is_recording && access(path, F_OK) == 0 && is_an_input(outputs, old);
	if (strcmp(path, "-") != 0 && (displaces_input || is_an_input(outputs, path))) {
		const char *victim = displaces_input ? old : path;
		if (!request->is_default)
			return refuse(error_new("%s %s would overwrite the input %s", option, path,
						victim),
				      "choose another name");
		log_note("%s is the input, so no perf.data is written; -o names another file",
			 victim);
		return NULL;
	}
	struct output_job *job = add_job(outputs, request);
	TRY(outbuf_open(&job->outbuf, path, output->is_recording ? 0600 : 0666));
	if (output->is_binary && isatty(job->outbuf.file->fd))
		return refuse(error_new("%s would write binary data to a terminal", option),
			      "name a file, or pipe it into another program");
	for (const struct output_job *other = outputs->jobs.items; other < job; other++) {
		if (share_place(job->outbuf.file, other->outbuf.file))
			return refuse(error_new("two outputs go to '%s'", path),
				      "give each a place of its own");
	}
	return NULL;
}

bool outputs_take_stdout(const struct outputs *outputs)
{
	const struct outfile standard = { .fd = STDOUT_FILENO, .is_stream = true };
	bool is_taken = false;
	VECTOR_FOR_EACH (job, &outputs->jobs)
		is_taken |=
			job->outbuf.file && job->output != &summary_output &&
			(strcmp(job->value, "-") == 0 || share_place(job->outbuf.file, &standard));
	return is_taken;
}

static struct error *open_summary(struct outputs *outputs, const struct output_request *request)
{
	const int fd = outputs_take_stdout(outputs) ? STDERR_FILENO : STDOUT_FILENO;
	return outfile_standard(fd, &add_job(outputs, request)->outbuf.file);
}

/* No use reading on if an output has failed, or if none has a reader any more. */
static struct error *check_progress(struct sample_sink *watch)
{
	struct outputs *outputs = CONTAINER_OF(watch, struct outputs, watch);
	bool is_wanted = outputs->has_other_readers;
	VECTOR_FOR_EACH (job, &outputs->jobs) {
		if (job->outbuf.failure)
			return TAKE(job->outbuf.failure);
		is_wanted |= job->outbuf.file && !job->outbuf.is_closed;
	}
	return is_wanted ? NULL : error_from_errno(EPIPE, "cannot write the output");
}

static struct error *do_without_records(const struct outputs *outputs,
					const struct output_request *request)
{
	if (!request->is_default)
		return refuse(error_new("--%s needs records, and %s has none",
					request->output->option, outputs->no_records),
			      "convert one recording at a time");
	log_note("%s has no records, so no perf.data is written", outputs->no_records);
	return NULL;
}

static struct error *open_one(struct outputs *outputs, struct output_request request,
			      const struct interval_stamp *stamp)
{
	if (request.output->needs_records && outputs->no_records)
		return do_without_records(outputs, &request);
	if (request.output->kind == OUTPUT_SUMMARY)
		return open_summary(outputs, &request);
	if (request.output->kind != OUTPUT_FILE) {
		add_job(outputs, &request);
		return NULL;
	}
	if (stamp && !stamp->wall_time && name_pattern_has(request.value, 't'))
		return refuse(error_new("the input does not say when it started"),
			      "use %n in place of %t");
	if (stamp) {
		VECTOR_PUSH(&outputs->names, name_pattern_fill(request.value, *stamp));
		request.value = outputs->names.items[outputs->names.count - 1];
	}
	return open_file(outputs, &request);
}

struct error *outputs_open(struct outputs *outputs, const struct output_request *requests,
			   size_t count, const struct interval_stamp *stamp)
{
	outputs->watch.after_batch = check_progress;
	for (size_t i = 0; i < count; i++)
		TRY(open_one(outputs, requests[i], stamp));
	return NULL;
}

void outputs_close(struct outputs *outputs)
{
	VECTOR_FOR_EACH (job, &outputs->jobs) {
		if (job->sink)
			job->sink->destroy(job->sink);
		if (job->state)
			job->output->release(job->state);
		outbuf_deinit(&job->outbuf);
	}
	VECTOR_FREE(&outputs->jobs);
	VECTOR_FOR_EACH (name, &outputs->names)
		free(*name);
	VECTOR_FREE(&outputs->names);
}

struct error *outputs_end_interval(struct outputs *outputs)
{
	struct error *err = check_progress(&outputs->watch);
	outputs_close(outputs);
	return err;
}

void outputs_deinit(struct outputs *outputs)
{
	outputs_close(outputs);
	VECTOR_FREE(&outputs->inputs);
}

static struct error *write_kind(struct outputs *outputs, const struct results *results,
				enum output_kind kind)
{
	VECTOR_FOR_EACH (job, &outputs->jobs) {
		if (job->output->kind != kind || !job->output->write)
			continue;
		job->output->write(results, job);
		TRY(outbuf_finish(&job->outbuf));
	}
	return NULL;
}

struct error *outputs_write(struct outputs *outputs, const struct results *results)
{
	TRY(write_kind(outputs, results, OUTPUT_FILE));
	log_progress_clear();
	VECTOR_FOR_EACH (job, &outputs->jobs) {
		if (job->output->is_recording)
			TRY(keep_publish_recording(job->outbuf.file,
						   !S_ISREG(outputs->inputs.items[0].st_mode)));
		else if (job->output->kind == OUTPUT_FILE)
			TRY(keep_publish_report(job->outbuf.file));
	}
	/* Only now, so that a misspelt name does not cost the files of a run that was piped in. */
	VECTOR_FOR_EACH (job, &outputs->jobs) {
		if (!job->output->prepare)
			continue;
		CLEANUP(error_destroyp) struct error *err = error_prefix(
			job->output->prepare(results, job), "--%s", job->output->option);
		if (err && !results->now.report->is_interval)
			return TAKE(err);
		/* The function may well run in the next one. */
		if (err) {
			static const struct output nothing = { .kind = OUTPUT_SECTION };
			VECTOR_PUSH(&results->now.report->notes, must_format("%s.", err->message));
			if (job->state)
				job->output->release(TAKE(job->state));
			job->output = &nothing;
		}
	}
	return write_kind(outputs, results, OUTPUT_SUMMARY);
}
