#include "record/timer/weights.h"

/* A sample settles this part of the account. More would weigh a place by what came before it. */
#define SETTLED_PART 4
/* The lag of a running thread's CPU time, at the most. */
#define CLOCK_LAG (20 * NS_PER_MS)
/* In periods: how long we believe that no tick is missed, and how far we look back. */
#define TRUSTED 16
#define REMEMBERED 256
/* In periods of CPU time. */
#define GROWN_UP 4

static uint64_t usual_weight(const struct worth *worth, uint64_t period)
{
	const double trusted = TRUSTED * (double)period;
	return (uint64_t)((double)period * ((double)worth->cpu_time + trusted) /
			  ((double)worth->tick_time + trusted));
}

static void learn(struct worth *worth, uint64_t used, const struct usage *usage)
{
	worth->cpu_time += used;
	worth->tick_time += usage->is_running ? usage->period : 0;
	if (worth->tick_time > REMEMBERED * usage->period)
		*worth = (struct worth){ worth->cpu_time / 2, worth->tick_time / 2 };
}

struct booking weights_book(struct worth *worth, struct account *account, const struct usage *usage)
{
	const int64_t due =
		(int64_t)usual_weight(worth, usage->period) + account->unsampled / SETTLED_PART;
	/* A thread that calls exec takes the place of the first one, and brings its own time. */
	const uint64_t gained = usage->cpu_time - MIN(usage->cpu_time, account->cpu_time);
	const struct booking booking = { .used = MIN(gained, usage->elapsed + CLOCK_LAG),
					 .weight = usage->is_running ? (uint64_t)MAX(due, 0) : 0 };
	/* Young threads would mislead: we never learn what those used that have died. */
	if (account->cpu_time > GROWN_UP * usage->period) {
		learn(worth, booking.used, usage);
		account->unsampled += (int64_t)booking.used - (int64_t)booking.weight;
	}
	account->cpu_time = usage->cpu_time;
	return booking;
}
