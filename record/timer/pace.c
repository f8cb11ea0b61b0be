#include "record/timer/pace.h"

#include <inttypes.h>
#include <time.h>

#include "libutil/os/io.h"
#include "libutil/os/log.h"

#define DEFAULT_FREQUENCY 200
#define MAX_FREQUENCY 5000
#define LONGEST_PERIOD (3600 * NS_PER_S)
/* No thread stands still for longer than we work, so this also bounds how much it is slowed. */
#define MAX_COST_PERCENT 3
#define TICKS_IN_REVIEW 64
/* A sample settles this part of the account. More would weigh a place by what came before it. */
#define SETTLED_PART 4
/* The lag of a running thread's CPU time, at the most. */
#define CLOCK_LAG (20 * NS_PER_MS)

void pace_init(struct pace *pace, const struct sampling *sampling)
{
	const uint64_t frequency = sampling->frequency ? sampling->frequency : DEFAULT_FREQUENCY;
	const uint64_t asked = sampling->period ? sampling->period : NS_PER_S / frequency;
	const uint64_t period = MIN(MAX(asked, NS_PER_S / MAX_FREQUENCY), LONGEST_PERIOD);
	if (asked < period && frequency != FREQUENCY_HIGHEST)
		log_note("sampling at %d Hz, the most that the timer sampler does", MAX_FREQUENCY);
	*pace = (struct pace){ .wanted = period,
			       .period = period,
			       .due = UINT64_MAX,
			       .is_chosen = sampling->frequency || sampling->period };
	const uint64_t seed = random_u64();
	memcpy(pace->random, &seed, sizeof(pace->random));
}

static uint64_t own_cpu_time(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return timespec_ns(time);
}

/* One costly spell, as when a program's binaries are first read, changes nothing. */
static void review(struct pace *pace)
{
	const uint64_t cpu_time = own_cpu_time();
	const uint64_t cost = (cpu_time - pace->own_cpu_time) / pace->ticks;
	const uint64_t lasting = MIN(cost, pace->last_cost);
	pace->own_cpu_time = cpu_time;
	pace->last_cost = cost;
	pace->ticks = 0;
	pace->period = MAX(pace->wanted, lasting * 100 / MAX_COST_PERCENT);
	if (pace->has_told || pace->period < pace->wanted + pace->wanted / 4)
		return;
	pace->has_told = true;
	log_note("lowering the rate to %" PRIu64 " Hz while a tick takes %" PRIu64
		 " us, so as not to slow the target by more than %d%%; -F sets a fixed rate",
		 NS_PER_S / pace->period, lasting / NS_PER_US, MAX_COST_PERCENT);
}

void pace_next(struct pace *pace, uint64_t now)
{
	if (!pace->is_chosen && ++pace->ticks == TICKS_IN_REVIEW)
		review(pace);
	/* At random, so that no periodic program keeps step with us. */
	const uint64_t step = (uint64_t)((0.5 + erand48(pace->random)) * (double)pace->period);
	pace->due = pace->due < now && pace->due + step > now + step / 2 ? pace->due + step :
									   now + step;
}

uint64_t account_draw(struct account *account, uint64_t interval)
{
	const int64_t weight = (int64_t)interval + account->unsampled / SETTLED_PART;
	if (weight <= 0)
		return 0;
	account->unsampled -= weight;
	return (uint64_t)weight;
}

uint64_t account_update(struct account *account, uint64_t cpu_time, uint64_t interval)
{
	/* A thread that calls exec takes the place of the first one, and brings its own time. */
	const uint64_t used = MIN(cpu_time - MIN(cpu_time, account->cpu_time), interval + CLOCK_LAG);
	account->cpu_time = cpu_time;
	account->unsampled += (int64_t)used;
	return used;
}
