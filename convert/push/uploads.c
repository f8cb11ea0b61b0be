#include "convert/push/uploads.h"

#include <inttypes.h>
#include <sys/queue.h>
#include <time.h>

#include "convert/push/http.h"
#include "libutil/os/background.h"
#include "libutil/os/log.h"
#include "libutil/text.h"

#define FIRST_PAUSE (200 * NS_PER_MS)
#define LONGEST_PAUSE (30 * NS_PER_S)
/* A profile that makes the server itself fail must not hold up the others for ever. */
#define ATTEMPTS_AFTER_500 8
/* How long we wait for a server that accepts nothing, at the end or with a full queue. */
#define PATIENCE (5 * NS_PER_S)
#define QUIET_TIME (60 * NS_PER_S)

struct entry {
	struct upload upload;
	STAILQ_ENTRY(entry) link;
};

struct uploads {
	struct http *http;
	bool may_wait;
	size_t max_bytes;
	pthread_t thread;
	bool is_running;
	_Atomic uint64_t deadline; /* Once no more will come. */

	pthread_mutex_t lock; /* For the rest. */
	pthread_cond_t changed;
	STAILQ_HEAD(, entry) queue;
	size_t bytes;
	bool is_ending;
	uint64_t progress_at; /* When one last left the queue, or came into an empty one. */
	uint64_t sent, dropped_samples;
	_Atomic uint64_t dropped;
	char *reason; /* For the latest failure. */
	struct {
		long status;
		uint64_t time;
	} said; /* The same failure is not told again and again. */
	uint64_t overflow_said_at;
};

static size_t size_of(const struct entry *entry)
{
	const struct upload *upload = &entry->upload;
	return sizeof(*entry) + upload->body.capacity + strlen(upload->url) +
	       strlen(upload->series);
}

static struct entry *take_oldest(struct uploads *uploads)
{
	struct entry *entry = STAILQ_FIRST(&uploads->queue);
	STAILQ_REMOVE_HEAD(&uploads->queue, link);
	uploads->bytes -= size_of(entry);
	return entry;
}

static void settle(struct uploads *uploads, struct entry *entry, bool has_arrived)
{
	uploads->sent += has_arrived;
	uploads->dropped += !has_arrived;
	uploads->dropped_samples += has_arrived ? 0 : entry->upload.samples;
	free(entry->upload.url);
	free(entry->upload.series);
	buffer_deinit(&entry->upload.body);
	free(entry);
}

static void wait_until(struct uploads *uploads, uint64_t time)
{
	pthread_cond_timedwait(
		&uploads->changed, &uploads->lock,
		&(struct timespec){ (time_t)(time / NS_PER_S), (long)(time % NS_PER_S) });
}

static bool may_retry(const struct http_reply *reply, unsigned attempts)
{
	const long status = reply->status;
	if (status == 500)
		return attempts < ATTEMPTS_AFTER_500;
	return status ? status == 408 || status == 429 || (status > 501 && status != 505) :
			!reply->is_untrusted;
}

static void say_failure(struct uploads *uploads, const struct http_reply *reply, bool is_final)
{
	const uint64_t now = monotonic_ns();
	const long status = is_final ? -1 - reply->status : reply->status;
	if (uploads->said.time && status == uploads->said.status &&
	    now < uploads->said.time + QUIET_TIME)
		return;
	uploads->said.status = status;
	uploads->said.time = now;
	if (is_final)
		log_problem("--push: %s; the profile is dropped (%" PRIu64 " so far)%s",
			    reply->reason, atomic_load(&uploads->dropped) + 1,
			    reply->is_untrusted ? "; SSL_CERT_FILE names other authorities" : "");
	else
		log_problem("--push: %s; trying again", reply->reason);
}

/* Hosts that failed together must not all come back together. */
static uint64_t pause_after(unsigned attempts)
{
	const uint64_t pause = MIN(FIRST_PAUSE << MIN(attempts - 1, 16), LONGEST_PAUSE);
	return pause - random_u64() % (pause / 4);
}

static void pause_for_retry(struct uploads *uploads, unsigned attempts, uint64_t retry_after)
{
	const uint64_t from = monotonic_ns(), pause = pause_after(attempts);
	for (;;) {
		const uint64_t ours = uploads->is_ending ? MIN(pause, NS_PER_S) : pause;
		const uint64_t until =
			MIN(from + MAX(ours, retry_after), atomic_load(&uploads->deadline));
		if (monotonic_ns() >= until)
			return;
		wait_until(uploads, until);
	}
}

/* True if it arrived. The lock is held, but for the requests and the pauses. */
static bool send_one(struct uploads *uploads, const struct upload *upload)
{
	for (unsigned attempts = 1; monotonic_ns() < atomic_load(&uploads->deadline); attempts++) {
		pthread_mutex_unlock(&uploads->lock);
		const struct http_reply reply = http_post(
			uploads->http, &(struct http_request){ upload->url, upload->series,
							       buffer_span(&upload->body) });
		const bool has_arrived = reply.status >= 200 && reply.status < 300;
		const bool is_final = !may_retry(&reply, attempts);
		if (!has_arrived && monotonic_ns() < atomic_load(&uploads->deadline))
			say_failure(uploads, &reply, is_final);
		pthread_mutex_lock(&uploads->lock);
		free(has_arrived ? reply.reason : uploads->reason);
		if (has_arrived)
			return true;
		uploads->reason = reply.reason;
		if (is_final)
			break;
		pause_for_retry(uploads, attempts, reply.retry_after);
	}
	return false;
}

static void *send_all(void *context)
{
	struct uploads *uploads = context;
	pthread_mutex_lock(&uploads->lock);
	while (!uploads->is_ending || !STAILQ_EMPTY(&uploads->queue)) {
		if (STAILQ_EMPTY(&uploads->queue)) {
			pthread_cond_wait(&uploads->changed, &uploads->lock);
			uploads->progress_at = monotonic_ns();
			continue;
		}
		struct entry *entry = take_oldest(uploads);
		const bool has_arrived = send_one(uploads, &entry->upload);
		settle(uploads, entry, has_arrived);
		uploads->progress_at = monotonic_ns();
		if (has_arrived && uploads->is_ending && uploads->may_wait)
			atomic_store(&uploads->deadline, uploads->progress_at + PATIENCE);
		pthread_cond_broadcast(&uploads->changed);
	}
	pthread_mutex_unlock(&uploads->lock);
	return NULL;
}

struct error *uploads_create(bool may_wait, size_t max_bytes, struct uploads **out)
{
	struct uploads *uploads = *out = must_calloc(1, sizeof(*uploads));
	uploads->may_wait = may_wait;
	uploads->max_bytes = max_bytes;
	uploads->progress_at = monotonic_ns();
	atomic_init(&uploads->deadline, UINT64_MAX);
	STAILQ_INIT(&uploads->queue);
	pthread_mutex_init(&uploads->lock, NULL);
	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&uploads->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	TRY(http_create(&uploads->deadline, &uploads->http));
	const int errnum = background_start(&uploads->thread, send_all, uploads);
	uploads->is_running = !errnum;
	return errnum ? error_from_errno(errnum, "cannot start a thread") : NULL;
}

void uploads_add(struct uploads *uploads, struct upload upload)
{
	struct entry *entry = must_calloc(1, sizeof(*entry));
	upload.body.data = must_realloc(upload.body.data, upload.body.size, 1);
	upload.body.capacity = upload.body.size;
	entry->upload = upload;
	pthread_mutex_lock(&uploads->lock);
	bool has_overflowed = false;
	while (uploads->bytes && uploads->bytes + size_of(entry) > uploads->max_bytes) {
		if (uploads->may_wait && monotonic_ns() < uploads->progress_at + PATIENCE) {
			wait_until(uploads, uploads->progress_at + PATIENCE);
			continue;
		}
		settle(uploads, take_oldest(uploads), false);
		has_overflowed = true;
	}
	uploads->bytes += size_of(entry);
	STAILQ_INSERT_TAIL(&uploads->queue, entry, link);
	pthread_cond_broadcast(&uploads->changed);
	const uint64_t dropped = uploads->dropped, now = monotonic_ns();
	pthread_mutex_unlock(&uploads->lock);
	if (!has_overflowed ||
	    (uploads->overflow_said_at && now < uploads->overflow_said_at + QUIET_TIME))
		return;
	uploads->overflow_said_at = now;
	log_problem("--push: %s wait to be sent, so the oldest profiles are dropped (%" PRIu64
		    " so far)",
		    text_size(uploads->max_bytes).text, dropped);
}

static void stop(struct uploads *uploads, uint64_t deadline)
{
	if (!uploads->is_running)
		return;
	pthread_mutex_lock(&uploads->lock);
	uploads->is_ending = true;
	atomic_store(&uploads->deadline, deadline);
	pthread_cond_broadcast(&uploads->changed);
	pthread_mutex_unlock(&uploads->lock);
	pthread_join(uploads->thread, NULL);
	uploads->is_running = false;
}

struct error *uploads_finish(struct uploads *uploads)
{
	stop(uploads, monotonic_ns() + PATIENCE);
	if (!uploads->dropped) {
		log_note("pushed %" PRIu64 " profile%s", uploads->sent, text_plural(uploads->sent));
		return NULL;
	}
	CLEANUP(error_destroyp)
	struct error *err =
		error_new("pushed %" PRIu64 " profile%s and dropped %" PRIu64 ", with %" PRIu64
			  " sample%s: %s",
			  uploads->sent, text_plural(uploads->sent), uploads->dropped,
			  uploads->dropped_samples, text_plural(uploads->dropped_samples),
			  uploads->reason ? uploads->reason : "the server was too slow");
	if (!uploads->sent)
		return TAKE(err);
	log_problem("%s", err->message);
	return NULL;
}

void uploads_destroy(struct uploads *uploads)
{
	if (!uploads)
		return;
	stop(uploads, 0);
	http_destroy(uploads->http);
	pthread_cond_destroy(&uploads->changed);
	pthread_mutex_destroy(&uploads->lock);
	free(uploads->reason);
	free(uploads);
}
