/* Each copy of this file, with its own TWIN, has a static step() that runs in its cold part too. */
#include <ctime>

static __attribute__((cold, noipa)) void begin_cold_part()
{
}

static inline __attribute__((always_inline)) void spin(long rounds)
{
	for (volatile long i = 0; i < rounds; i = i + 1 + TWIN)
		continue;
}

static __attribute__((noipa)) void step(bool is_rare)
{
	spin(100000);
	if (is_rare) {
		begin_cold_part();
		spin(100001);
	}
}

static __attribute__((constructor)) void run()
{
	for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 10;)
		step(true);
}

#if TWIN == 0
int main()
{
}
#endif
