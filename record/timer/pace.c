#include "record/timer/pace.h"

#include <inttypes.h>

#include "libutil/os/log.h"

#define DEFAULT_FREQUENCY 150
#define MAX_FREQUENCY 5000
#define LONGEST_PERIOD (3600 * NS_PER_S)
/* No thread stands still for longer than we work, so this also bounds how much it is slowed. */
#define MAX_COST_PERCENT 3
#define REVIEW_INTERVAL (300 * NS_PER_MS)
#define MOST_SKIPPED 100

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

/* One costly spell, as when a program's binaries are first read, changes nothing. */
static void review(struct pace *pace)
{
	const uint64_t cpu_time = thread_cpu_ns();
	const uint64_t cost = pace->reviewed_at ? (cpu_time - pace->own_cpu_time) / pace->ticks : 0;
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
		 NS_PER_S / MAX(pace->period, 1), lasting / NS_PER_US, MAX_COST_PERCENT);
}

void pace_next(struct pace *pace, uint64_t now)
{
	pace->ticks++;
	if (!pace->is_chosen && now >= pace->reviewed_at + REVIEW_INTERVAL) {
		review(pace);
		pace->reviewed_at = now;
	}
	/*
	 * At random, so that no periodic program keeps step with us. When we got a CPU must not
	 * matter either, as the target's threads get theirs just after: a missed tick is skipped.
	 */
	if (pace->due == UINT64_MAX || now > pace->due + MOST_SKIPPED * pace->period)
		pace->due = now - pace->period;
	do
		pace->due += (uint64_t)((0.5 + erand48(pace->random)) * (double)pace->period);
	while (pace->due <= now);
}

void pace_put_off(struct pace *pace, uint64_t time)
{
	if (pace->due != UINT64_MAX)
		pace->due += MIN(time, pace->period);
}
