#include "libutil/os/job_queue.h"

#include "libutil/os/background.h"

void job_queue_init(struct job_queue *queue, struct job_steps steps, void *context)
{
	*queue = (struct job_queue){ .steps = steps, .context = context };
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->added, NULL);
	pthread_cond_init(&queue->done, NULL);
}

void job_queue_deinit(struct job_queue *queue)
{
	job_queue_stop(queue);
	pthread_mutex_destroy(&queue->lock);
	pthread_cond_destroy(&queue->added);
	pthread_cond_destroy(&queue->done);
}

/* These three are called, and return, with the lock held. */
static struct job *pop_first(struct job_queue *queue)
{
	struct job *job = queue->first;
	queue->first = job->next;
	return job;
}

static void work_on_next(struct job_queue *queue, size_t worker)
{
	struct job *job = queue->unstarted;
	queue->unstarted = job->next;
	pthread_mutex_unlock(&queue->lock);
	queue->steps.work(queue->context, job, worker);
	pthread_mutex_lock(&queue->lock);
	job->is_done = true;
	pthread_cond_signal(&queue->done);
}

static void finish_what_is_done(struct job_queue *queue)
{
	if (!queue->steps.finish || queue->is_finishing_one)
		return;
	queue->is_finishing_one = true;
	while (queue->first && queue->first->is_done) {
		struct job *job = pop_first(queue);
		pthread_mutex_unlock(&queue->lock);
		queue->steps.finish(queue->context, job);
		pthread_mutex_lock(&queue->lock);
	}
	queue->is_finishing_one = false;
}

static void *run_thread(void *context)
{
	struct job_queue *queue = context;
	pthread_mutex_lock(&queue->lock);
	const size_t worker = ++queue->running_count;
	while (queue->unstarted || !queue->is_stopping) {
		if (queue->unstarted) {
			work_on_next(queue, worker);
			finish_what_is_done(queue);
		} else {
			pthread_cond_wait(&queue->added, &queue->lock);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int job_queue_start(struct job_queue *queue, size_t count)
{
	while (queue->threads.count < count) {
		pthread_t thread;
		const int errnum = background_start(&thread, run_thread, queue);
		if (errnum)
			return queue->threads.count ? 0 : errnum;
		VECTOR_PUSH(&queue->threads, thread);
	}
	return 0;
}

void job_queue_stop(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_stopping = true;
	pthread_cond_broadcast(&queue->added);
	pthread_mutex_unlock(&queue->lock);
	VECTOR_FOR_EACH (thread, &queue->threads)
		pthread_join(*thread, NULL);
	VECTOR_FREE(&queue->threads);
	queue->running_count = 0;
	queue->is_stopping = false;
}

void job_queue_add(struct job_queue *queue, struct job *job, bool wakes)
{
	*job = (struct job){ 0 };
	pthread_mutex_lock(&queue->lock);
	*(queue->first ? &queue->last->next : &queue->first) = job;
	queue->last = job;
	if (!queue->unstarted)
		queue->unstarted = job;
	pthread_mutex_unlock(&queue->lock);
	if (wakes)
		pthread_cond_signal(&queue->added);
}

struct job *job_queue_take(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->first && !queue->first->is_done) {
		if (queue->unstarted)
			work_on_next(queue, 0);
		else
			pthread_cond_wait(&queue->done, &queue->lock);
	}
	struct job *job = queue->first ? pop_first(queue) : NULL;
	pthread_mutex_unlock(&queue->lock);
	return job;
}
